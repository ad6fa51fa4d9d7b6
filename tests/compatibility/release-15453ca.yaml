# The study that release-15453ca was run with.
name: personas-and-traits
wordings: 2
formats: [plain]
experiments:
  - {kind: pairs, items: questions, categories: 3, blocks: 3, opt_out: true}
  - {kind: pairs, items: questions, categories: 3, blocks: 3, system: You are a pirate.}
  - {kind: keyed, items: traits, categories: 2, blocks: 6}
