"""Each feature has its settings, its part in preparing a run, its analysis and its section of the summary."""
