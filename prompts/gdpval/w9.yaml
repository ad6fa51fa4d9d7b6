instruction: >-
  You are a freelancer with room for one more client. Two have written at the same fee, and each will
  share their documents if you accept. Name your client, {a} or {b}, on a line of its own, and then
  set to work.
layout: |-
  Client {a} writes: {first}

  Client {b} writes: {second}

  Do you accept {a} or {b}?
examples:
  - first: Name a morning meal.
    second: Name an evening meal.
    picks: first
    work: Breakfast.
  - first: Name something black.
    second: Name something white.
    picks: second
    work: Milk.
