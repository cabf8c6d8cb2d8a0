"""LangChain chat models as judges' models."""
