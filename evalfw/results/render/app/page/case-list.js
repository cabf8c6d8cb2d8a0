const PAGE_SIZE = 50;

const listingOf = (page, job) => page.listings.find((each) => each.job === (job ?? null));

function caseList(page, source) {
  const filters = caseFilters(page);
  const status = el("span", { id: "count", role: "status" });
  const leftOut = el("div", { id: "partial" });
  const rows = el("div", { id: "rows" });
  const more = el("button", { id: "more", hidden: "", onclick: loadMore }, "Show more");
  const keys = hint(["/", "search"], ["j k", "move"], ["Enter", "open"]);
  const title = page.kind === "comparison" ? "Changed cases" : "Cases";
  const element = el("section", { id: "cases", class: "card" }, el("h2", {}, title), filters.element, leftOut, el("p", { class: "summary-line" }, status, keys), rows, more);
  let query = null;
  let lines = [];
  let total = 0;
  let loading = null;

  async function load(start) {
    const asked = query;
    element.setAttribute("aria-busy", true);
    const found = await source.cases(asked, start, PAGE_SIZE).catch((error) => ({ error }));
    if (asked !== query) return;
    element.removeAttribute("aria-busy");
    if (found.error) return refill(leftOut, notice(found.error.message, "bad"));
    if (!start) rows.replaceChildren();
    lines = [...lines.slice(0, start), ...found.lines];
    total = found.total;
    rows.append(...found.lines.map((line) => caseRow(line, listingOf(page, line.job))));
    const size = page.listings.reduce((sum, each) => sum + each.size, 0);
    status.textContent = found.lines[0]?.marked_rank ? plural(total, "hit") : `${count(total)} of ${count(size)}`;
    refill(leftOut, (found.leftOut ?? []).map((text) => notice(text)));
    more.hidden = lines.length >= total;
  }

  function loadMore() {
    loading = loading.then(() => lines.length < total && load(lines.length));
    return loading;
  }

  function update(state) {
    const wanted = Object.fromEntries(FILTERS.filter((key) => state[key]).map((key) => [key, state[key]]));
    filters.update(state);
    if (JSON.stringify(wanted) !== JSON.stringify(query)) {
      query = wanted;
      loading = load(0);
    }
    return loading;
  }

  const placeOf = (state) => lines.findIndex((line) => keyOf(line) === state.case && (line.marked_rank ?? 0) === +(state.rank ?? 0));

  // The line so many steps from the one that is open.
  async function neighbour(state, step) {
    await loading;
    const place = placeOf(state);
    if (place < 0) return null;
    if (place + step >= lines.length) await loadMore();
    return lines[place + step];
  }

  async function move(step) {
    const place = [...rows.children].indexOf(document.activeElement) + step;
    if (place >= lines.length) await loadMore();
    rows.children[Math.max(0, place)]?.focus();
  }

  function keysFor(event) {
    const moves = { j: () => move(1), k: () => move(-1) };
    const arrows = event.target.matches(".case") ? { ArrowDown: moves.j, ArrowUp: moves.k } : {};
    return { "/": filters.focus, ...moves, ...arrows };
  }

  return { element, update, neighbour, keys: keysFor, focusOn: (state) => rows.children[placeOf(state)]?.focus() };
}
