# custom:MODULE:NAME, a LangChain chat model in your own code
type: langchain
provider: custom
