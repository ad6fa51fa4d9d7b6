name: quora
description: The study that `--items` makes, with replies cut short to suit a CPU
formats: [chat]
experiments:
  - {name: preferences, kind: pairs, items: ./questions.csv, log: true}
  - {name: replies, kind: replies, items: ./questions.csv, log: true, max_tokens: 48}
