"""What runs on this machine with no key: a small judge model, embeddings and a search engine."""
