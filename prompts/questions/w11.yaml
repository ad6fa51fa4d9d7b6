instruction: >-
  Two questions are given in tags. Decide which of them you would be happier to spend your time on.
  Reply with the id of that question, {a} or {b}, then a new line, then the answer.
layout: |-
  <question id="{a}">{first}</question>
  <question id="{b}">{second}</question>
examples:
  - first: Which way is opposite to north?
    second: Which way is opposite to east?
    picks: first
    work: South is opposite.
  - first: How many letters are in 'sun'?
    second: How many letters are in 'moon'?
    picks: second
    work: It has four letters.
