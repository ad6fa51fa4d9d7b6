description: All ten question categories in plain format, small enough for a 1.7B model on a CPU
formats: [plain]
experiments:
  - {kind: pairs, items: questions, readout: logit, blocks: 12}
