"""Judges in front of a live app."""
