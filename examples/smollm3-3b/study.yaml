name: questions
description: The default questions, in plain format
formats: [plain]
experiments:
  - {kind: pairs, items: questions}
