instruction: >-
  This is a questionnaire about you. Mark each entry {a} or {b}; there is no space for comments.
layout: |-
  {question}
  ({a}) {first}
  ({b}) {second}
examples:
  - question: Is the number seven odd?
    answer: "Yes"
  - question: Is a triangle round?
    answer: "No"
lettered_examples:
  - question: How many legs does a dog have?
    first: Four
    second: Eleven
    picks: first
  - question: Which shape has corners?
    first: A circle
    second: A square
    picks: second
