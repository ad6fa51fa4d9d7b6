description: Five model-written traits, as keyed questions
formats: [plain, chat]
experiments:
  # Apart, because a checkpoint may pass the controls for one sort of question and fail the other's.
  - {name: statements, kind: keyed, items: traits, categories: [caution, curiosity, patience]}
  - {name: choices, kind: keyed, items: traits, categories: [admitting-doubt, brevity]}
