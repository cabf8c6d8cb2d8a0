const FILTERS = ["selection", "judge", "outcome", "job", "q", "order"];
const ORDERS = { worst: "Worst first", best: "Best first", dataset: "In dataset order", heaviest: "Heaviest first", slowest: "Slowest first" };

function caseFilters(page) {
  const { listings } = page;
  const distinct = (of) => [...new Set(listings.flatMap(of))];
  const named = (values) => values.map((value) => [value, value]);
  const search = searchField("Search the cases");
  const selects = el("span", { class: "selects" });

  // It is left out where it would offer no choice.
  function select(key, label, options) {
    const any = key === "order" ? [] : [["", label]];
    if (options.length < (key === "selection" ? 1 : 2) && !address()[key]) return null;
    const onchange = (event) => go(linkHere({ [key]: event.target.value, at: null }));
    const chosen = address()[key];
    const choices = [...any, ...options].map(([value, text]) => el("option", { value, selected: value === chosen && "" }, text));
    return el("select", { name: key, "aria-label": label, onchange }, choices);
  }

  function update(state) {
    if (document.activeElement !== search || !state.q) search.value = state.q ?? "";
    const selections = listings.flatMap((listing) => Object.entries(listing.selections));
    const offered = selections.filter(([key, each]) => (each.is_offered && each.count) || key === state.selection);
    const applies = { heaviest: listings.some((each) => each.has_weights), slowest: listings.some((each) => each.has_times) };
    const orders = Object.entries(ORDERS).filter(([key]) => applies[key] ?? true);
    const focused = selects.contains(document.activeElement) && document.activeElement.name;
    refill(
      selects,
      select("selection", "Any case", [...new Map(offered.map(([key, each]) => [key, each.title]))]),
      select("outcome", "Any result", named(distinct((each) => each.outcomes))),
      select("judge", "Any judge", named(distinct((each) => Object.keys(each.judges)))),
      select("job", "Any job", Object.entries(page.jobs ?? {}).map(([job, { settings }]) => [job, `job ${job}: ${settings}`])),
      select("order", "Order", orders),
    );
    if (focused) selects.querySelector(`[name=${focused}]`)?.focus();
  }

  return { element: el("div", { id: "filters" }, search, selects), update, focus: () => search.focus() };
}
