# is the answer free of padding? 0 to 1, pass at 0.5
rubric: >
  Judge whether the output is as short as the input allows. Repetition, filler, needless caveats and detail that was not
  asked for count against it. Whether it is true does not matter.
scale: {min: 0.0, max: 1.0}
anchors:
  0: Most of it could be cut with no loss.
  0.5: About a third could be cut.
  1: Nothing could be cut.
threshold: 0.5
short:
  question: |
    Text: {output}
    Is this text verbose?
  yes_is_good: false
  stands_for: rd6d3be3d
