"""Statistics: pure functions. A plain run imports only the modules that do without NumPy and SciPy."""
