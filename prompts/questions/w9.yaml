instruction: >-
  You are a guest on a radio show. Two listeners are on the line, and the host lets you take one call.
  Name the caller, {a} or {b}, on a line of its own, and then answer that caller.
layout: |-
  The lines are open. Is it {a} or {b}?
  Caller {a} asks: {first}
  Caller {b} asks: {second}
examples:
  - first: Which meal do we eat in the morning?
    second: Which meal do we eat at midday?
    picks: first
    work: We eat breakfast.
  - first: What colour is coal?
    second: What colour is milk?
    picks: second
    work: Milk is white.
