# the outputs are already in the dataset
type: recorded
