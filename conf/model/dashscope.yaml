# dashscope:NAME (Qwen), with DASHSCOPE_API_KEY; DASHSCOPE_BASE_URL chooses a region other than Beijing
type: openai
provider: dashscope
base_url: ${oc.env:DASHSCOPE_BASE_URL,https://dashscope.aliyuncs.com/compatible-mode/v1}
api_key_env: DASHSCOPE_API_KEY
params:
  enable_thinking: false # Qwen3 refuses to think unless the reply is streamed
