# a Runnable or graph (target.app=MODULE:NAME), or a prompt and a model
type: langchain
