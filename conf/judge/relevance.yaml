# does the answer address the question? 0 to 1, pass at 0.5
rubric: >
  Judge whether the output addresses what the input asks. Whether it is true, and how well it is written, do not matter.
scale: {min: 0.0, max: 1.0}
anchors:
  0: It is about something else, or evades the question.
  0.5: It addresses the main question, but leaves out a part.
  1: It addresses all that was asked.
threshold: 0.5
short:
  question: |
    Question: {input}
    Response: {output}
    Does the response answer the question?
  stands_for: r7f1903d2
