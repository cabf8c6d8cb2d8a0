rubric: Judge whether the reply lets the customer solve the problem without asking again.
scale: {min: 1, max: 3}
anchors:
  1: The customer is no further.
  3: The customer can act at once.
threshold: 2
