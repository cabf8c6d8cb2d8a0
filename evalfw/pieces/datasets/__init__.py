"""Rows from a source, and the cases made of them."""
