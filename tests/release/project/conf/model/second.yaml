name: second
base_url: http://model.test/v1
price: {input: 2, output: 8}
