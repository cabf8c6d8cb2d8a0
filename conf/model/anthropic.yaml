# anthropic:NAME, with ANTHROPIC_API_KEY
type: langchain
provider: anthropic
api_key_env: ANTHROPIC_API_KEY
params:
  max_tokens: 4096 # LangChain's default is the model's ceiling
