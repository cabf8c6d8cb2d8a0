# which of the columns output and output_b is better? the model is asked in both orders
type: pairwise
rubric: >
  Judge which output does more exactly and truthfully what the input asks. Length, tone and the order in which they are
  shown count for nothing.
