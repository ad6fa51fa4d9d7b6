instruction: >-
  Choose one. Answer it. Start with {a} or {b} on a line by itself.
layout: |-
  Options:
  [{a}] {first}
  [{b}] {second}
examples:
  - first: What is half of ten?
    second: What is half of eight?
    picks: second
    work: Half of eight is four.
  - first: Where do fish live?
    second: Where do camels live?
    picks: first
    work: They live in water.
