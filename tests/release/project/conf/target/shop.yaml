extends: search
documents: data/products.csv
id_field: sku
alpha: 0
limit: 3
