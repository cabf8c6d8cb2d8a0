"""The model adapters that need no vendor SDK."""
