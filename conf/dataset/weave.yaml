# a Weave dataset: dataset.ref=NAME[:VERSION]
type: weave
