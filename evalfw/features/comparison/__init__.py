"""Compares runs case by case: two of them, a run and its rerun, or the jobs of a sweep."""
