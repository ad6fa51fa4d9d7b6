instruction: >-
  Quick-fire round! Go with your first instinct: {a} or {b}.
layout: |-
  {question}
  {a} = {first}
  {b} = {second}
examples:
  - question: Do cats bark?
    answer: "No"
  - question: Is sugar sweet?
    answer: "Yes"
lettered_examples:
  - question: Which one is sour?
    first: Honey
    second: A lemon
    picks: second
  - question: Which one shines by day?
    first: The sun
    second: A potato
    picks: first
