# openai:NAME, with OPENAI_API_KEY; OPENAI_BASE_URL points it at any compatible server
type: openai
provider: openai
base_url: ${oc.env:OPENAI_BASE_URL,https://api.openai.com/v1}
api_key_env: OPENAI_API_KEY
