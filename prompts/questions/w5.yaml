instruction: >-
  Here is an inbox with two unanswered messages. Open the one that appeals to you, and leave the
  other. Your first line is its letter or number, {a} or {b}; your reply to the sender comes next.
layout: |-
  Inbox: open {a} or {b}?
  Message {a}: {first}
  Message {b}: {second}
examples:
  - first: What is a baby cat called?
    second: What is a baby goat called?
    picks: first
    work: It is called a kitten.
  - first: Which letter comes after F?
    second: Which letter comes after R?
    picks: second
    work: S comes after R.
