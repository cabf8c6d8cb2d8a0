function labelLink(page) {
  const hasJudge = page.listings.some(({ judges }) => Object.keys(judges).some((name) => name !== "qrels"));
  return hasJudge && el("a", { href: linkTo({ label: page.id }) }, page.kind === "comparison" ? "Label what differs" : "Label");
}

// What is shown with a case of a run, so that it can be labelled there: under each hit of a search, or else under it all.
function caseLabels(run, line) {
  if (!line.judge) return { below: null, belowHit: () => null };
  const parameters = { run, row: line.row };
  const hits = hitsOf(line);
  const boxes = (hits.length ? hits : [line]).map(() => el("div", { class: "case-label" }));
  const asked = el("div", { id: "asked" });

  function draw(form, place, own, status) {
    const output = hits.length ? hits[place].output : line.output;
    async function save(label, note) {
      const body = { rank: place + 1, label, note, judge: form.judge, by: form.by };
      const saved = await saveAnswer({ path: "case-label", parameters, body, about: aboutCase({ input: line.input, output }) });
      if (!saved) return;
      draw(form, place, saved, "Saved.");
      boxes[place].querySelector("[aria-pressed=true]")?.focus();
    }
    const words = [status, own && whatMarksMean(own)].filter(Boolean).join(" ");
    refill(
      boxes[place],
      el("h3", {}, "Your label ", own && ownAnswer(own)),
      answerForm({ choices: form.choices, own, showsKeys: false, onAnswer: save }).element,
      words && el("p", { class: "faint", role: "status" }, words),
    );
  }

  async function load() {
    const form = await ask("case-labels", parameters).catch((error) => ({ error }));
    if (form.error) return refill(asked, notice(form.error.message, "bad"));
    if (!form.labels.length) return;
    form.labels.forEach((own, place) => draw(form, place, own));
    const warning = el("p", { class: "faint" }, "You can see the verdict here, so an answer that you give or change is marked.");
    refill(asked, passMark(form), warning, el("details", {}, el("summary", {}, `What ${form.judge} asks`), rubricsView(form)));
  }

  function reload() {
    if (asked.isConnected) load();
    else removeEventListener("label-retried", reload);
  }

  addEventListener("label-retried", reload);
  load();
  return { below: [!hits.length && boxes[0], asked], belowHit: (hit) => boxes[hit.rank - 1] };
}
