# rule: the output equals the reference, or `text`
type: exact_match
