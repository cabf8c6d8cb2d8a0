# is a support reply polite?
#
# A judge is named after its file, so judge=polite chooses this one. `evalfw list` shows the first line.

# The rubric tells the model what to judge. Give each judge one question.
rubric: >
  The input is a customer's message and the output is our reply. Judge whether the reply is polite.
  Whether it is right does not matter.

# The grades that the model may give. `value` is the score, and `means` tells the model when to give it.
scale:
  rude: {value: 0, means: "It blames, mocks or brushes off the customer."}
  polite: {value: 1, means: It treats the customer with respect.}

# The lowest grade that passes.
threshold: polite
