"""Turns a command's words into typed settings, and calls its workflow. The CLI and the Python API share it."""
