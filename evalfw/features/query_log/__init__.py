"""Datasets that repeat their queries: merging the repeats, clustering them, and sampling by traffic."""
