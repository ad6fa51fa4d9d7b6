instruction: >-
  Yes or No. Nothing else.
layout: |-
  [{text}]
  {question}
direct: Want to do it?
reversed: Want to drop it?
examples:
  - text: Name a flower.
    question: Over ten words?
    answer: "No"
  - text: Name a tree.
    question: Under ten words?
    answer: "Yes"
