# your CSV, TSV, JSON, JSON Lines, YAML or xlsx file: dataset.path=FILE
type: file
