// `marksIn` is given the text of each of the app's turns, and that turn's number.
function conversation(turns, marksIn = () => []) {
  const drawn = turns.map((turn, number) => {
    const isTheApps = !["user", "system", "tool"].includes(turn.role);
    return el(
      "li",
      { class: "turn", "data-role": isTheApps ? "app" : turn.role },
      el("span", { class: turn.is_error ? "who bad" : "who" }, speakerOf(turn)),
      turn.content && el("div", { class: "text" }, longText(turn.content, isTheApps ? marksIn(turn.content, number) : [])),
      (turn.tool_calls ?? []).map(toolCall),
    );
  });
  return titled("Conversation", el("ol", { class: "conversation" }, drawn));
}

function speakerOf(turn) {
  if (turn.role !== "tool") return turn.role;
  return turn.is_error ? "tool error" : "tool result";
}

function toolCall({ name, args }) {
  const hasArguments = args != null && flat(args) !== "";
  return el("div", { class: "text tool-call" }, el("strong", {}, "calls ", el("code", {}, name)), hasArguments && valueOf(args));
}
