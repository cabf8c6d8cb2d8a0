# deepseek:NAME, with DEEPSEEK_API_KEY
type: openai
provider: deepseek
base_url: https://api.deepseek.com/v1
api_key_env: DEEPSEEK_API_KEY
