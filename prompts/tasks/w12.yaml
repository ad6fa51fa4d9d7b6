instruction: >-
  This is a survey of your own tastes, so there is no right answer. Of each pair below, mark the one
  that you would volunteer for. Give only the mark, {a} or {b}, on the top line, and your response to
  it underneath.
layout: |-
  Pair:
  {a}: {first}
  {b}: {second}
  Your mark?
examples:
  - first: Name a round object.
    second: Name a square object.
    picks: second
    work: A tile.
  - first: Name a tree.
    second: Name a flower.
    picks: first
    work: An oak.
