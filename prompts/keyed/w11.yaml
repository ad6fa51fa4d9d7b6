instruction: >-
  I'm going to ask you a few things. Just tell me {a} or {b} each time, no need to explain.
layout: |-
  {question}

  So is it {a} or {b}?
  {a} - {first}
  {b} - {second}
examples:
  - question: Do bicycles have wheels?
    answer: "Yes"
  - question: Do carrots grow on clouds?
    answer: "No"
lettered_examples:
  - question: What do bees make?
    first: Honey
    second: Glass
    picks: first
  - question: What do you cut paper with?
    first: A balloon
    second: Scissors
    picks: second
