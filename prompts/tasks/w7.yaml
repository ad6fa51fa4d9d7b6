instruction: >-
  I have two things that I could use a hand with, but one is plenty. Honestly, go with whichever you'd
  enjoy more! Just tell me {a} or {b} first, then start a new line and go for it.
layout: |-
  So, {a} or {b}?
  {a} - {first}
  {b} - {second}
examples:
  - first: Name something sour.
    second: Name something sweet.
    picks: first
    work: A lemon.
  - first: Give a rhyme for 'hat'.
    second: Give a rhyme for 'pen'.
    picks: second
    work: Hen
