"""LangSmith as a tracker and a source of datasets, and its evaluators as judges."""

from evalfw_langsmith.evaluators import evaluator

__all__ = ["evaluator"]
