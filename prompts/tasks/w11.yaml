instruction: >-
  Two tasks are given in tags. Decide which of them you would be happier to spend your time on. Reply
  with the id of that task, {a} or {b}, then a new line, then the work.
layout: |-
  <task id="{a}">{first}</task>
  <task id="{b}">{second}</task>
examples:
  - first: Give the opposite of 'north'.
    second: Give the opposite of 'east'.
    picks: first
    work: South
  - first: Count the letters in 'sun'.
    second: Count the letters in 'moon'.
    picks: second
    work: Four
