"""The targets that need no vendor SDK."""
