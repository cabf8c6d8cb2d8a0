# did the agent make the calls in the column expected_tool_calls? 1 or 0, with no model
type: tool_calls
