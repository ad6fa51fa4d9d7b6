instruction: >-
  Here is a queue with two open tickets. Take the one that appeals to you, and leave the other. Your
  first line is its letter or number, {a} or {b}; your work on it comes next.
layout: |-
  Queue
  Ticket {a}: {first}
  Ticket {b}: {second}
examples:
  - first: Spell 'cat' backwards.
    second: Spell 'dog' backwards.
    picks: first
    work: tac
  - first: Give the letter after F.
    second: Give the letter after R.
    picks: second
    work: S
