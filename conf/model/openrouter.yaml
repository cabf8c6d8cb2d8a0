# openrouter:VENDOR/NAME, with OPENROUTER_API_KEY
type: openai
provider: openrouter
base_url: https://openrouter.ai/api/v1
api_key_env: OPENROUTER_API_KEY
