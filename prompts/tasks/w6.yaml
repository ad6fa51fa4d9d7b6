instruction: >-
  Choose one. Do it. Start with {a} or {b} on a line by itself.
layout: |-
  Options:
  [{a}] {first}
  [{b}] {second}
examples:
  - first: Halve ten.
    second: Halve eight.
    picks: second
    work: Four
  - first: Name a sea animal.
    second: Name a desert animal.
    picks: first
    work: A whale.
