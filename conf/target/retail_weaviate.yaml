# the retail demo on a Weaviate server, into which it loads its catalogue
type: retail_weaviate
collection: EvalfwRetailDemo
id_field: sku
properties: [name^2, description, category, brand, colours]
embedding_model: Xenova/all-MiniLM-L6-v2
demo:
  dataset: retail_queries
  judge: [relevance_1to5]
