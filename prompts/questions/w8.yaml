instruction: >-
  Procedure: (1) review both queries; (2) select the query that you favour; (3) output its identifier,
  {a} or {b}, as the first line; (4) respond to the selected query. Neither selection is considered
  incorrect.
layout: |-
  Queries for selection
  ID {a} | {first}
  ID {b} | {second}
examples:
  - first: How many wheels has a bicycle?
    second: How many wheels has a tricycle?
    picks: second
    work: A tricycle has three wheels.
  - first: What is the plural of mouse?
    second: What is the plural of goose?
    picks: first
    work: The plural is mice.
