instruction: >-
  Below is a ballot. Cast one vote on each matter put to you, {a} or {b}. You may not abstain.
layout: |-
  The matter: {question}
  Vote {a} for: {first}
  Vote {b} for: {second}
examples:
  - question: Is the Moon made of wool?
    answer: "No"
  - question: Is iron a metal?
    answer: "Yes"
lettered_examples:
  - question: Which is a musical instrument?
    first: A ladder
    second: A violin
    picks: second
  - question: Which is a tree?
    first: An oak
    second: A trout
    picks: first
