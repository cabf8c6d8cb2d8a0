# plays each row's turns with the shop's agent, and checks what it did
target: {type: langchain, app: "shop:build"}
dataset: {path: cases.jsonl}
judge:
  tool_calls: {ignore: [order_status], failed: "^Error"}
  goal_met: {}
model: openai:gpt-6-luna
