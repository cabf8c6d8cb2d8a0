# uploads each run as a LangSmith experiment, with LANGSMITH_API_KEY
type: langsmith
