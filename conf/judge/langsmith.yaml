# your LangSmith evaluator: judge.langsmith.function=MODULE:NAME
type: langsmith
