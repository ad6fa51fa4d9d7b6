instruction: >-
  Please take a moment over what follows. When you have made up your mind, kindly let me know by
  writing {a} or {b}. Thank you.
layout: |-
  {question}

  You may say {a}, meaning: {first}
  Or you may say {b}, meaning: {second}
examples:
  - question: Is it true that bread is baked?
    answer: "Yes"
  - question: Is it true that rain falls upwards?
    answer: "No"
lettered_examples:
  - question: What might one wear in winter?
    first: A coat
    second: A teapot
    picks: first
  - question: What might one write with?
    first: A sock
    second: A pencil
    picks: second
