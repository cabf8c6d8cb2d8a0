# no app is called, as the outputs are already in the dataset
type: recorded
