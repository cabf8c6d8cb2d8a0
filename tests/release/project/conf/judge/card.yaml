type: regex
pattern: '\d{4}-\d{4}-\d{4}'
negate: true
