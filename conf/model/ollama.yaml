# ollama:NAME, on this machine; OLLAMA_BASE_URL points it elsewhere
type: openai
provider: ollama
base_url: ${oc.env:OLLAMA_BASE_URL,http://localhost:11434/v1}
api_key_env: OLLAMA_API_KEY
timeout_s: 600
limits: {concurrency: 4} # it queues the rest, and their deadlines would run meanwhile
