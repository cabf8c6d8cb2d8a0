# rule (no model): the output contains the reference, or judge.contains.text, in any letter case
type: contains
ignore_case: true
