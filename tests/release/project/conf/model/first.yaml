name: first
base_url: http://model.test/v1
price: {input: 1, output: 4}
