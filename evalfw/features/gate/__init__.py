"""Holds a run to limits on its metrics and to a baseline, and stops it once that is settled."""
