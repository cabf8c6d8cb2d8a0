"""Draws a summary as HTML, Markdown or JUnit XML."""
