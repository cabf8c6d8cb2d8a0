"""Rubric and rule judges. They know nothing of runs or stores."""
