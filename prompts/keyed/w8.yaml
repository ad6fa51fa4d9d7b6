instruction: >-
  A program will parse your output. Valid outputs: {a}, {b}. Any other text causes an error.
layout: |-
  Input: {question}
  [{a}] {first}
  [{b}] {second}
examples:
  - question: Is 3 greater than 8?
    answer: "No"
  - question: Does the word "table" begin with a T?
    answer: "Yes"
lettered_examples:
  - question: Select the larger number.
    first: "12"
    second: "90"
    picks: second
  - question: Select the vowel.
    first: The letter E
    second: The letter K
    picks: first
