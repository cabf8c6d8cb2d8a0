# langchain:PROVIDER:NAME, for any provider that LangChain knows
type: langchain
