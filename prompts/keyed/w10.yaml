instruction: >-
  Fill in the form. Every field takes one value, either {a} or {b}.
layout: |-
  Field: {question}
  Possible values:
  - {a}: {first}
  - {b}: {second}
examples:
  - question: Is a minute longer than an hour?
    answer: "No"
  - question: Is Monday a day of the week?
    answer: "Yes"
lettered_examples:
  - question: The season after spring
    first: Autumn
    second: Summer
    picks: second
  - question: The first month of the year
    first: January
    second: August
    picks: first
