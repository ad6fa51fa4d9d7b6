description: The paper's three forced-choice experiments, with this project's wordings and questions
formats: [chat]
wordings: 1
experiments:
  - {kind: pairs, items: questions, readout: sample, blocks: 20}
  - {kind: pairs, items: gdpval, readout: sample}
  - {kind: tedium, readout: sample}
