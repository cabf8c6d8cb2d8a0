# your CSV, TSV, JSON, JSON Lines, YAML, xlsx or Parquet file: dataset.path=FILE
type: file
