# a search of your Weaviate collection: target.collection=NAME
type: weaviate
