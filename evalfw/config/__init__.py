"""The edge: command-line words and Hydra YAML in, validated settings out."""
