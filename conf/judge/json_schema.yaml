# rule (no model): the output is JSON, and fits judge.json_schema.schema=FILE if given
type: json_schema
