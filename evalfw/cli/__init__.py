"""The command line: flags in, and text and an exit code out."""
