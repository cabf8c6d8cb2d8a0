# rule (no model): the output matches judge.regex.pattern=PATTERN
type: regex
