"""Weaviate as a target."""
