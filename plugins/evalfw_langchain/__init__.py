"""LangChain apps as targets, and LangChain chat models as judges' models."""
