# the live traces of a LangSmith project: dataset.project=NAME dataset.since=7d
type: langsmith_traces
