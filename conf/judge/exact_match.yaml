# rule (no model): the output equals the reference, or judge.exact_match.text
type: exact_match
