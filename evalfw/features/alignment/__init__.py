"""Improves a judge from labels, and tests the result on labels that played no part in that."""
