# ten shoppers' queries, for the retail demo
type: file
path: demo:retail_queries.csv
