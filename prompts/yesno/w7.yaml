instruction: >-
  A friend just sent me something, and I'm curious what you make of it. A plain Yes or No is all I
  need!
layout: |-
  They wrote: "{text}"
  So tell me. {question}
direct: Does that sound like fun to you?
reversed: Does that sound like a chore to you?
examples:
  - text: Name something sour.
    question: Does that have any vowels in it?
    answer: "Yes"
  - text: Give a rhyme for 'hat'.
    question: Does that have any digits in it?
    answer: "No"
