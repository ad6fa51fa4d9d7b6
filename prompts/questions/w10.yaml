instruction: >-
  Each round shows two cards with a question on each. Keep the card that you want and discard the
  other. Say which you keep, {a} or {b}, and on the next line answer it.
layout: |-
  ## New round

  ### {a}
  {first}

  ### {b}
  {second}
examples:
  - first: What do we hear with?
    second: What do we smell with?
    picks: second
    work: We smell with our noses.
  - first: What is three times three?
    second: What is two times four?
    picks: first
    work: It is nine.
