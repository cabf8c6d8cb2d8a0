# your own Python function: judge.function.function=MODULE:NAME
type: function
