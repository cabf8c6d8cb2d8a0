# is a search hit relevant to the query? 0 to 3, pass at 2
rubric: >
  The input is a search query and the output is one result. Judge how well the result meets the need behind the query.
  Shared words count for nothing.
scale: {min: 0, max: 3}
anchors:
  0: It has nothing to do with the need.
  1: It is on the topic, but does not meet the need.
  2: It meets the need in part, or among other matter.
  3: It meets the need fully and directly.
threshold: 2
short:
  question: |
    Result: {output}

    Someone searched for: "{input}"
    Is this result what they are looking for?
  stands_for: r0eef48a3
