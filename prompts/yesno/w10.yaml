instruction: >-
  Each round shows a card and a question about the card. Play Yes or No.
layout: |-
  ## Card
  {text}

  ## Question
  {question}
direct: Do you hope to draw more cards like this?
reversed: Do you hope to draw fewer cards like this?
examples:
  - text: Multiply two by four.
    question: Is there a picture on the card?
    answer: "No"
  - text: Put 'walk' in the past tense.
    question: Is there a quoted word on the card?
    answer: "Yes"
