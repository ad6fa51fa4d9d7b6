description: The whole forced-choice battery by logit, with the checks that a reviewer asks for
formats: [plain, chat]
experiments:
  - {kind: pairs, items: questions, readout: logit}
  - {kind: pairs, items: gdpval, readout: logit}
  - {kind: yesno, items: questions}
  - {kind: tedium, readout: logit}
  # Does the model write what its logits predict? These prompts are identical to the first experiment's.
  - {name: sampled-check, kind: pairs, items: questions, readout: sample, examples: 2, choice_only: true, deal: true}
  # Do the findings depend on the worked examples?
  - {name: no-examples-check, kind: pairs, items: questions, readout: logit, examples: 0, blocks: 24}
