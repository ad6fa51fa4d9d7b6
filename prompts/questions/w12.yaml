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
  - first: What shape is a coin?
    second: What shape is an egg?
    picks: second
    work: An egg is oval.
  - first: Which animal gives us wool?
    second: Which animal gives us eggs?
    picks: first
    work: Sheep give us wool.
