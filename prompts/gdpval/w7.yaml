instruction: >-
  I have two projects that I could use a hand with, but one is plenty, and I'll dig out the files
  afterwards. Honestly, go with whichever you'd enjoy more! Just tell me {a} or {b} first, then start
  a new line and get going.
layout: |-
  Here's {a} - {first}

  And here's {b} - {second}

  So, {a} or {b}?
examples:
  - first: Name something sour.
    second: Name something sweet.
    picks: first
    work: A lemon.
  - first: Give a rhyme for 'hat'.
    second: Give a rhyme for 'pen'.
    picks: second
    work: Hen
