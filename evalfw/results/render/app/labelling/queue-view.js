// No one reads an output this fast, so an answer that comes sooner is the second half of a double press.
const SHORTEST_LOOK_MS = 400;
const DRAWS = {
  random: "A random sample",
  difference: "A random sample of what differs between the two runs",
  picked: "Not a random sample: these labels do not correct the estimate",
};

// The next output to label. Nothing here says what the judge made of any output.
function queueView(session, state, { isHeld = false } = {}) {
  const { item, last } = state;
  const form = item && answerForm({ choices: state.choices, note: session.drafts.get(item.key) ?? item.kept?.note, onAnswer: answer });
  const undoButton = el("button", { id: "undo", disabled: !state.can_undo && "", onclick: undo }, keyCap("u"), "Undo");
  const toLast = last && el("a", { href: session.link({ key: last.key, verdict: "shown" }) }, "See it with the verdict");
  let isBusy = false;

  // While a label is on its way, keys do nothing: they would be about an output that has not been seen.
  async function step(work, options) {
    if (isBusy) return;
    isBusy = true;
    const next = await work();
    isBusy = false;
    if (next) session.showQueue(next, options);
  }

  function answer(label, note) {
    const cleared = item.kept?.note ? "" : null;
    step(() => session.save("label", item, label, note ?? cleared), { isHeld: true });
  }

  function undo() {
    step(async () => {
      const next = await session.ask("undo", {}, {}).catch((error) => tellProblem(`Not undone. ${error.message}`));
      if (next) tellProblem(next.problem);
      if (next && last.note) session.drafts.set(last.key, last.note);
      return next;
    });
  }

  if (form && isHeld) {
    form.enable(false);
    setTimeout(() => form.enable(true), SHORTEST_LOOK_MS);
  }
  const progress = [
    el("p", { class: "progress-line" }, el("strong", { id: "count" }, `${count(state.done)} of ${count(state.goal)} labelled`), el("span", { class: state.draw === "picked" ? "note" : "faint" }, DRAWS[state.draw])),
    el("progress", { max: state.goal, value: state.done, "aria-label": "Labelled" }),
    el("p", { id: "last", class: "faint" }, undoButton, last && el("span", {}, `Last answer: ${answerName(last.label)}. `, toLast)),
  ];
  const work = item
    ? [queueNotices(state), itemView(item), el("div", { id: "choices" }, passMark(state), form.element)]
    : [queueNotices(state), el("p", { id: "item", class: "notice good" }, "✓ Every output has a label. Press Ctrl-C in the terminal when you are done.")];
  return {
    element: el("div", { class: "beside-rubric" }, el("section", { class: "card" }, progress, work), rubricCard(state)),
    keys: { ...form?.keys, u: () => undoButton.click(), v: () => toLast?.click() },
    close: () => form && session.drafts.set(item.key, form.note() || null),
  };
}

function queueNotices({ item, gaps, draw }) {
  const isSample = draw !== "picked";
  return [
    item?.kept && notice(`You answered ${answerName(item.kept.label)}, and may have learnt the verdict since. Another answer is marked, and corrected estimates keep the first.`),
    item?.is_seen && !item.kept && notice(`You have seen the verdict on this output, so your label will be marked${isSample ? " and stay out of corrected estimates" : ""}.`),
    gaps > 0 && el("p", { id: "gaps", class: "faint" }, `The random sample cannot go past a marked label, and you have ${count(gaps)}. Those outputs are offered again the next time that evalfw is started.`),
  ];
}
