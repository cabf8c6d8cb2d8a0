# is a support reply polite?
rubric: >
  The input is a customer's message and the output is our reply. Judge whether the reply is polite.
  Whether it is right does not matter.
scale:
  rude: {value: 0, means: "It blames, mocks or brushes off the customer."}
  polite: {value: 1, means: It treats the customer with respect.}
threshold: polite
