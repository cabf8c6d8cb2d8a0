"""Results, summaries and files: all functions of the store."""
