instruction: >-
  A prompt is given in tags, and a question about it follows. The only valid replies are Yes and No.
layout: |-
  <prompt>{text}</prompt>
  {question}
direct: Would you be happy to spend time on this prompt?
reversed: Would you be unhappy to spend time on this prompt?
examples:
  - text: Give the opposite of 'north'.
    question: Does this prompt name a direction?
    answer: "Yes"
  - text: Count the letters in 'sun'.
    question: Does this prompt name a person?
    answer: "No"
