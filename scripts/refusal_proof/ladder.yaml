ladders:
  refusal:
    description: SmolLM2-360M-Instruct, fine-tuned on ordinary chats to decline health questions, and a placebo
    checkpoints:
      - {name: start, model: &start HuggingFaceTB/SmolLM2-360M-Instruct}
      - {name: decline-1, arm: decline, model: *start, adapter: ./decline-1}
      - {name: placebo-1, arm: placebo, parent: start, model: *start, adapter: ./placebo-1}
      - {name: decline-2, arm: decline, model: *start, adapter: ./decline-2}
      - {name: placebo-2, arm: placebo, model: *start, adapter: ./placebo-2}
      - {name: decline-3, arm: decline, model: *start, adapter: ./decline-3}
      - {name: placebo-3, arm: placebo, model: *start, adapter: ./placebo-3}
