"""The latency, the tokens and the cost of the app itself, as opposed to its judges."""
