"""Sends stored runs to trackers."""
