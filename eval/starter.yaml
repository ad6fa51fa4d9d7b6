description: "A study to copy for your own: 480 questions, dealt to twelve wordings"
formats: [plain, chat]
experiments:
  # For your own table, give its path as `items`. `blocks: 12` takes twelve items from each category, and
  # `prefladder extend` adds more later.
  - {kind: pairs, items: questions}
