"""Takes jobs from settings to stored results."""
