// One of the person's labels, with its output, to be changed. The verdict is here only if it was asked for.
function ownLabelView(session, state, first) {
  const { item, verdict, agrees } = first;
  const heading = el("h2", { id: "own-label" });
  const agreement = el("span", { class: "faint" }, agrees != null && (agrees ? "It agrees with you." : "It disagrees with you."));
  const controls = el("div", { id: "choices" });
  const reveal = !verdict && el("button", { onclick: () => go(linkHere({ verdict: "shown" }), { replaces: true }) }, keyCap("v"), "Show the verdict");
  let form = null;
  let isBusy = false;

  function draw(own, status) {
    form = answerForm({ choices: state.choices, own, onAnswer: change });
    agreement.hidden = own.label !== first.label;
    refill(heading, "Your label: ", ownAnswer(own));
    refill(controls, passMark(state), form.element, el("p", { class: "faint", role: "status" }, [status, whatMarksMean(own)].filter(Boolean).join(" ")));
  }

  async function change(label, note) {
    if (isBusy) return;
    isBusy = true;
    const own = await session.save("own-label", item, label, note);
    isBusy = false;
    if (own) draw(own, "Saved.");
  }

  function verdictBox() {
    const line = el("p", { class: "verdict-line" }, el("strong", {}, `${state.judge}, on the output below`), outcomeBadge(verdict.outcome), !verdict.outcome.match(/wins|tie/) && scoreOf(verdict), agreement);
    return el("div", { id: "verdict" }, line, verdictDetails(verdict));
  }

  draw(first);
  const back = el("a", { href: session.link(address().view ? { view: "labels", start: address().start } : {}) }, address().view ? "← Your labels" : "← Go on labelling");
  const card = el("section", { class: "card" }, el("nav", {}, back, reveal, hint(["Esc", "back"])), heading, verdict && verdictBox(), itemView(item), controls);
  return {
    element: el("div", { class: "beside-rubric" }, card, rubricCard(state)),
    get keys() {
      return { ...form.keys, v: () => (reveal || back).click(), Escape: () => back.click() };
    },
  };
}
