# a LangSmith dataset: dataset.name=NAME
type: langsmith
