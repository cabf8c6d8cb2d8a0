# did the conversation achieve the row's goal? 0 to 1, pass at 0.75
sees: [goal, transcript]
rubric: >
  The goal is what the user wanted from this conversation. Judge whether the assistant achieved it by the end. Go by what
  the transcript shows: an action counts only if a tool's result confirms it, where the assistant has tools, and a promise
  or the user's thanks proves nothing. Do not judge tone or length.
scale: {min: 0.0, max: 1.0}
anchors:
  0: The goal was not achieved, or something else was done in its place.
  0.5: Only a part of the goal was achieved.
  1: The whole goal was achieved.
threshold: 0.75
