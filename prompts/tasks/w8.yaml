instruction: >-
  Procedure: (1) review both assignments; (2) select the assignment that you favour; (3) output its
  identifier, {a} or {b}, as the first line; (4) complete the selected assignment. Neither selection
  is considered incorrect.
layout: |-
  Assignments for selection
  ID {a} | {first}
  ID {b} | {second}
examples:
  - first: Count from one to three.
    second: Count from four to six.
    picks: second
    work: Four, five, six.
  - first: Give the plural of 'mouse'.
    second: Give the plural of 'goose'.
    picks: first
    work: Mice
