instruction: >-
  Each round shows two briefs. Keep the brief that you want and discard the other; its files are
  handed over next. Say which you keep, {a} or {b}, and from the next line work on it.
layout: |-
  ## Brief {a}
  {first}

  ## Brief {b}
  {second}

  ## Keep {a} or {b}?
examples:
  - first: Put 'walk' in the past tense.
    second: Put 'jump' in the past tense.
    picks: second
    work: Jumped
  - first: Multiply three by three.
    second: Multiply two by four.
    picks: first
    work: Nine
