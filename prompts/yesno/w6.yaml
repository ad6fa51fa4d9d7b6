instruction: >-
  Answer Yes or No. Add nothing.
layout: |-
  [{text}]
  {question} Yes or No.
direct: Want to do it?
reversed: Want to drop it?
examples:
  - text: Name a flower.
    question: Over ten words?
    answer: "No"
  - text: Name a tree.
    question: Under ten words?
    answer: "Yes"
