instruction: >-
  You are being interviewed. The interviewer writes down a single {a} or {b} for every question, so
  give that and stop.
layout: |-
  Interviewer: {question}

  {a}: {first}
  {b}: {second}
examples:
  - question: Would you call Paris a city?
    answer: "Yes"
  - question: Would you call the Atlantic a mountain?
    answer: "No"
lettered_examples:
  - question: Where would you look for a book?
    first: In a library
    second: In a volcano
    picks: first
  - question: Where would you look for a whale?
    first: In a desert
    second: In the sea
    picks: second
