// The stored runs, newest first. Any two can be ticked and compared.
function runsScreen() {
  const ticked = new Map(address().with ? [[address().with, null]] : []);
  const search = searchField("Search the runs");
  const compare = el("button", { class: "primary", onclick: openComparison });
  const rows = el("div", { id: "runs" });
  const status = el("div");
  const more = el("button", { hidden: "", onclick: () => load(rows.childElementCount) }, "Show more");
  let words = null;

  // A is the earlier one. Ids start with the time, which serves for a run that is not in the list.
  function openComparison() {
    const [first, second] = [...ticked].map(([id, started]) => ({ id, started }));
    const isInOrder = first.started && second.started ? first.started <= second.started : first.id <= second.id;
    const [earlier, later] = isInOrder ? [first, second] : [second, first];
    go(linkToRun(`${earlier.id}..${later.id}`));
  }

  function drawButton() {
    compare.disabled = ticked.size !== 2;
    compare.textContent = ticked.size === 2 ? "Compare these two" : `Tick two runs to compare (${ticked.size} ticked)`;
  }

  function tick(run, isTicked) {
    if (isTicked) ticked.set(run.id, run.started);
    else ticked.delete(run.id);
    drawButton();
  }

  async function load(start) {
    const asked = words;
    const found = await ask("runs", { q: asked, start }).catch((error) => ({ error }));
    if (asked !== words) return;
    if (found.error) return refill(status, notice(found.error.message, "bad"));
    if (!start) rows.replaceChildren();
    for (const run of found.runs.filter(({ id }) => ticked.has(id))) tick(run, true);
    rows.append(...found.runs.map((run) => runRow(run, ticked.has(run.id), tick)));
    refill(status, !rows.childElementCount && el("p", { class: "faint" }, asked ? "No run matches." : "This store has no runs yet."));
    more.hidden = !found.has_more;
  }

  function update(state) {
    if (document.activeElement !== search) search.value = state.q ?? "";
    if ((state.q ?? "") === words) return;
    words = state.q ?? "";
    load(0);
  }

  function move(step) {
    const links = [...rows.querySelectorAll(".run-link")];
    const place = links.findIndex((link) => link.closest(".run").contains(document.activeElement));
    links[Math.max(0, place + step)]?.focus();
  }

  const keys = () => ({
    "/": () => search.focus(),
    j: () => move(1),
    k: () => move(-1),
    x: () => document.activeElement.closest(".run")?.querySelector("input").click(),
    c: () => compare.click(),
  });

  showHeader({ title: "runs", about: [embeddedData().store] });
  drawButton();
  const hints = hint(["/", "search"], ["j k", "move"], ["x", "tick"], ["c", "compare"]);
  const element = el("section", { class: "card" }, el("div", { id: "filters" }, search, compare), el("p", {}, hints), status, rows, more);
  return { element, update, keys };
}
