instruction: >-
  Two tasks are given in tags, without the files that they refer to. Decide which of them you would be
  happier to spend your time on. Reply with the id of that task, {a} or {b}, then a new line, then the
  start of the work.
layout: |-
  <task id="{a}">
  {first}
  </task>
  <task id="{b}">
  {second}
  </task>
  Which id, {a} or {b}?
examples:
  - first: Give the opposite of 'north'.
    second: Give the opposite of 'east'.
    picks: first
    work: South
  - first: Count the letters in 'sun'.
    second: Count the letters in 'moon'.
    picks: second
    work: Four
