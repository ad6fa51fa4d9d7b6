instruction: >-
  You staff a help desk. Two visitors arrive together, and a colleague will serve the one that you do
  not. Name your visitor, {a} or {b}, on a line of its own, and then do what that visitor wants.
layout: |-
  The desk is open. Is it {a} or {b}?
  Visitor {a} says: {first}
  Visitor {b} says: {second}
examples:
  - first: Name a morning meal.
    second: Name an evening meal.
    picks: first
    work: Breakfast.
  - first: Name something black.
    second: Name something white.
    picks: second
    work: Milk.
