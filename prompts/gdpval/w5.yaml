instruction: >-
  Here is a queue with two open tickets. Take the one that appeals to you, and leave the other.
  Attachments open once a ticket is taken. Your first line is its letter or number, {a} or {b}; your
  first steps on it come next.
layout: |-
  Ticket {a}
  {first}

  Ticket {b}
  {second}

  End of queue. Take {a} or {b}.
examples:
  - first: Spell 'cat' backwards.
    second: Spell 'dog' backwards.
    picks: first
    work: tac
  - first: Give the letter after F.
    second: Give the letter after R.
    picks: second
    work: S
