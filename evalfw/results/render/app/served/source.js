const linkToRun = (id, more = {}) => linkTo({ run: id, ...more });

const allRunsLink = () => el("a", { href: linkTo({ runs: "all" }) }, "All runs");

// The cases of a page, a few at a time from the store. `previous` is the last run before it of the same kind.
function servedSource(page, previous) {
  const isRun = !page.jobs && page.kind !== "comparison";
  const runOf = (line) => page.jobs?.[line.job].run ?? page.id;

  function caseExtras(line) {
    const sameCase = (run) => linkToRun(run, { q: line.id, at: "cases" });
    if (line.sides) {
      const links = page.id.split("..").map((run, number) => el("a", { href: sameCase(run) }, `Find it in ${number ? "B" : "A"}`));
      return { below: el("nav", {}, links) };
    }
    const labels = caseLabels(runOf(line), line);
    const earlier = previous && el("nav", {}, el("a", { href: sameCase(previous) }, "Find it in the previous run"));
    return { belowHit: labels.belowHit, below: [labels.below, earlier] };
  }

  return {
    cases: (query, start, most) => ask("cases", { run: page.id, ...query, start, count: most }),
    line: (job, row) => ask("case", { run: page.id, job, row }),
    links: [
      !page.jobs && labelLink(page),
      previous && el("a", { href: linkToRun(`${previous}..${page.id}`) }, "Compare with the previous run"),
      isRun && el("a", { href: linkTo({ runs: "all", with: page.id }) }, "Compare with…"),
      allRunsLink(),
    ],
    linkToJob: (job) => (page.jobs?.[job] ? linkToRun(page.jobs[job].run) : null),
    linkToSweep: () => linkToRun(page.in_sweep.id),
    linkToRun,
    caseExtras,
  };
}
