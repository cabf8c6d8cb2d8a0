"""Whether quality has fallen over time, since when, and why."""
