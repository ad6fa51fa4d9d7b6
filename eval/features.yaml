description: Which features of a question drive preference, on model-written, model-labelled questions
formats: [plain, chat]
experiments:
  # For the checkpoints' own labels and their reliability, copy this file and set `labels: consensus`.
  - {name: features, kind: pairs, items: features, readout: logit, pairing: sample, features: {labels: items}}
