instruction: >-
  Choose one. Begin it. Files come later. Start with {a} or {b} on a line by itself.
layout: |-
  Job [{a}] {first}

  Job [{b}] {second}

  {a} or {b}?
examples:
  - first: Halve ten.
    second: Halve eight.
    picks: second
    work: Four
  - first: Name a sea animal.
    second: Name a desert animal.
    picks: first
    work: A whale.
