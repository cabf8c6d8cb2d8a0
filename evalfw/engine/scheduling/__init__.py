"""Stands in front of every model: the cache, retries, rate limits, prices and the budget."""
