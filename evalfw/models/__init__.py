"""The scheduler that fronts every model, and the OpenAI wire format."""
