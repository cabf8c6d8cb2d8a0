# the live traces of a Weave project: dataset.project=NAME dataset.since=7d
type: weave_traces
