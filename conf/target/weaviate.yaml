# a search of your collection: target.collection=NAME
type: weaviate
