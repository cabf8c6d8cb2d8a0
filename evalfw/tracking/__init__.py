"""Mirrors stored runs to trackers."""
