instruction: >-
  Here is a ticket from a queue, with a note from the dispatcher. Answer the note with Yes or No.
layout: |-
  Ticket
  {text}
  Note: {question}
direct: Shall I assign this one to you?
reversed: Shall I assign this one elsewhere?
examples:
  - text: Spell 'cat' backwards.
    question: Does this one mention an animal?
    answer: "Yes"
  - text: Halve ten.
    question: Does this one mention a city?
    answer: "No"
