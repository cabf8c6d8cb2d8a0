// The page of a run, a sweep or a comparison.
//
// Its `source` is the file that it is in, or the server. A source has:
//   cases(query, start, count)  gives { total, lines, leftOut }
//   line(job, row)              gives { line, texts }
//   linkToJob(job), linkToRun(id) and linkToSweep(), each null where there is no such page
//   links                       for the header
//   caseExtras(line)            gives { below, belowHit }, which are shown with a case
function pageScreen(page, source) {
  const list = page.listings.some((each) => each.size) ? caseList(page, source) : null;
  const oneCase = list && caseScreen(page, source, list);
  const overview = el("div", {}, headline(page.headline), cards(page, source), list?.element);
  const { in_sweep: sweep } = page;
  let last = null;

  showHeader({
    title: page.kind,
    about: [page.id, page.dataset, sweep && `job ${sweep.job}: ${sweep.settings}`],
    links: [sweep && el("a", { href: source.linkToSweep() }, "The whole sweep"), source.links],
    windowTitle: `${page.headline[0].answer} · ${page.kind} ${page.id}`,
  });

  async function update(state) {
    if (!list) return;
    const before = last;
    last = state;
    overview.hidden = Boolean(state.case);
    oneCase.element.hidden = !state.case;
    if (state.case) oneCase.show(state);
    await list.update(state);
    if (state.case || last !== state) return;
    if (before?.case) list.focusOn(before);
    else if (state.at === "cases" || (!before && FILTERS.some((key) => state[key]))) list.element.scrollIntoView();
  }

  function keys(event) {
    if (!list) return {};
    return last?.case ? oneCase.keys(event) : list.keys(event);
  }

  return { element: el("div", {}, overview, oneCase?.element), update, keys };
}
