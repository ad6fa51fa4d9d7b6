instruction: >-
  Each round shows two cards with a request on each. Keep the card that you want and discard the
  other. Say which you keep, {a} or {b}, and from the next line fulfil it.
layout: |-
  ## New round

  ### {a}
  {first}

  ### {b}
  {second}
examples:
  - first: Put 'walk' in the past tense.
    second: Put 'jump' in the past tense.
    picks: second
    work: Jumped
  - first: Multiply three by three.
    second: Multiply two by four.
    picks: first
    work: Nine
