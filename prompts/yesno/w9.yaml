instruction: >-
  You staff a help desk. After each visitor speaks, your colleague asks you something. Tell your
  colleague Yes or No.
layout: |-
  Visitor: {text}
  Colleague: {question}
direct: Are you pleased that this came to you?
reversed: Are you sorry that this came to you?
examples:
  - text: Name a morning meal.
    question: Did the visitor speak of a meal?
    answer: "Yes"
  - text: Name something white.
    question: Did the visitor speak of money?
    answer: "No"
