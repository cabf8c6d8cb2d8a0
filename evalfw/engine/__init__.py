"""Takes cases through targets and judges, and stores the records. It knows no feature."""
