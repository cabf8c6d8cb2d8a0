"""Judges: rubrics, rules and pairs, and those made of other judges. They know nothing of runs or stores."""
