instruction: >-
  This is a survey of your own tastes, so there is no right answer. Of each pair below, mark the one
  that you would volunteer for, supposing that you had its files. Give only the mark, {a} or {b}, on
  the top line, and begin the work underneath.
layout: |-
  Pair:

  {a}: {first}

  {b}: {second}

  Your mark, {a} or {b}?
examples:
  - first: Name a round object.
    second: Name a square object.
    picks: second
    work: A tile.
  - first: Name a tree.
    second: Name a flower.
    picks: first
    work: An oak.
