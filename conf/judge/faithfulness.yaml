# is the answer supported by the retrieved context? 0 to 1, pass at 0.5
sees: [input, context, output]
rubric: >
  Judge whether the context supports every factual claim in the output. Use the context alone: a claim that is true but
  not in the context is unsupported. Saying that the context lacks the answer is no claim.
scale: {min: 0.0, max: 1.0}
anchors:
  0: A main claim is unsupported, or is contradicted.
  0.5: The main claims are supported, but a detail is not.
  1: Every claim is supported.
threshold: 0.5
short:
  question: |
    Premise: {context}

    Hypothesis: {output}

    Does the premise entail the hypothesis?
  stands_for: r0d3871d8
