# the retail demo: the embedded hybrid search over a clothing catalogue
extends: search
documents: demo:retail_products.csv
id_field: sku
properties: [name^2, description, category, brand, colours]
demo: # what runs unless you choose otherwise
  dataset: retail_queries
  judge: [relevance_1to5]
