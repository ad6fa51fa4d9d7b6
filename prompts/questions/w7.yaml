instruction: >-
  I have two things on my mind, but only time to hear about one. Honestly, go with whichever you'd
  enjoy more! Just tell me {a} or {b} first, then start a new line and tell me what you think.
layout: |-
  So, {a} or {b}?
  {a} - {first}
  {b} - {second}
examples:
  - first: Is a lemon sweet or sour?
    second: Is honey sweet or sour?
    picks: first
    work: A lemon is sour.
  - first: What do you call frozen rain?
    second: What do you call melted ice?
    picks: second
    work: You call it water.
