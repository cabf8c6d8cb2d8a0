"""Turns stored records into summaries and files. It knows no feature."""
