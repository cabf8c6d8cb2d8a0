# does the answer agree with the reference (the expected answer)? 0 to 1, pass at 0.5
sees: [input, reference, output]
rubric: >
  Judge whether the output gives the same answer to the input as the reference does. Wording, length and extra detail do
  not matter, unless the detail contradicts the reference. Where the reference lists alternatives, any one will do.
  An output that declines to answer, or offers several conflicting answers, is wrong.
scale: {min: 0.0, max: 1.0}
anchors:
  0: It contradicts the reference, or gives no answer.
  0.5: Its main point agrees, but a lesser part is missing or wrong.
  1: It agrees with the reference in full.
threshold: 0.5
short:
  question: |
    Premise: {input} {output}

    Hypothesis: The answer to "{input}" is {reference}

    Does the premise entail the hypothesis?
  stands_for: r602bcdf0
