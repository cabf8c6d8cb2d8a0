# a LangChain Runnable or LangGraph graph (target.app=MODULE:NAME), or a prompt and a model
type: langchain
