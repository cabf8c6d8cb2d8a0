"""Measures judges against people's labels, and corrects a run's estimates by them."""
