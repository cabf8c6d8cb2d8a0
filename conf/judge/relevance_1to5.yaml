# does a product serve the shopper's intent? 1 to 5, pass at 3
rubric: >
  The input is a shopper's search and the output is a product. Judge whether the product serves what the shopper
  wants it for. Shared words count for nothing.
scale: {min: 1, max: 5}
anchors:
  1: Unrelated to the need.
  2: A similar kind of product, but it cannot do the job.
  3: It does the job, but misses a stated wish.
  4: It does the job and meets the stated wishes.
  5: Exactly what the shopper had in mind.
threshold: 3
examples:
  - input: hat for the beach
    output: Straw hat with a wide brim
    reasoning: Made to keep off the sun.
    score: 5
  - input: red scarf for cold days
    output: Grey wool scarf
    reasoning: Warm, but the wrong colour.
    score: 3
  - input: gloves for boxing
    output: Leather driving gloves
    reasoning: Gloves, but useless for boxing.
    score: 2
short:
  question: |
    Product: {output}

    A customer searched for: "{input}"
    Is this product what the customer is looking for?
  stands_for: rea4dc1dd
