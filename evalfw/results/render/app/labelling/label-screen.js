// A tab undoes only its own labels.
const TAB = crypto.getRandomValues(new Uint32Array(2)).join("-");

// The address has `label`, which is a run, `A..B` or `given`, and `judge`. Its other members choose a view:
// `view=labels` with `start`, `view=figures`, or `key` with perhaps `verdict`. A view is { element, keys, close }.
function labelScreen({ label, judge }) {
  const tabs = el("nav", { id: "label-tabs" });
  const content = el("div", { tabindex: -1 });
  const parameters = { label, judge, tab: TAB };
  let view = null;
  let state = null;
  let wanted = null;

  const session = {
    // The notes that have been typed for outputs with no label yet.
    drafts: new Map(),
    link: (more = {}) => linkTo({ label, judge, ...more }),
    ask: (path, more, body) => ask(path, { ...parameters, ...more }, body),
    save: (path, item, answer, note) => {
      const body = { key: item.key, label: answer, note, judge: state.judge, by: state.by, is_seen: item.is_seen };
      return saveAnswer({ path, parameters, body, about: aboutCase(item.case) });
    },
    showQueue: (next, options) => {
      state = next;
      if (wanted && !wanted.key && !wanted.view) show(() => queueView(session, state, options));
    },
  };

  function show(make) {
    view?.close?.();
    view = make();
    refill(content, view.element);
    content.focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  const showNotice = (text, tone) => show(() => ({ element: notice(text, tone), keys: {} }));

  // The last view goes at once, since a key that is pressed while the next one loads is not meant for it.
  async function update(now) {
    wanted = now;
    show(() => ({ element: null, keys: {} }));
    try {
      const make = await load(now, () => wanted === now);
      if (wanted === now) show(make);
    } catch (error) {
      if (wanted === now) showNotice(error.message, "bad");
    }
  }

  async function load(now, isWanted) {
    const judges = judge ? [] : await session.ask("judges");
    if (judges.length > 1) return () => judgeChoice(label, judges);
    const found = await askUntilDone("state", parameters, () => showNotice("Drawing the sample…"), isWanted);
    if (!isWanted()) return null;
    state = found;
    drawHeader();
    drawTabs(now.view);
    if (now.key) {
      const own = await session.ask("own-label", { key: now.key, verdict: now.verdict });
      return () => ownLabelView(session, state, own);
    }
    if (now.view === "labels") {
      const page = await session.ask("own-labels", { start: now.start });
      return () => ownLabelsView(session, page, Number(now.start ?? 0));
    }
    if (now.view !== "figures") return () => queueView(session, state);
    showNotice("Working out the figures…");
    const figures = await session.ask("figures");
    return () => figuresView(session, figures);
  }

  function drawHeader() {
    const isGiven = label === "given";
    const links = [
      judge && el("a", { href: linkTo({ label }) }, "Another judge"),
      !isGiven && el("a", { href: linkToRun(label) }, label.includes("..") ? "The comparison" : "The run"),
      !embeddedData().has_no_runs && allRunsLink(),
    ];
    showHeader({ title: "label", about: state ? [state.judge, state.title, `as ${state.by}`] : [!isGiven && label], links });
  }

  function drawTabs(current) {
    const tab = (name, text, key) => el("a", { href: session.link({ view: name }), "aria-current": name === current && "page" }, key && keyCap(key), text);
    refill(tabs, tab(undefined, "To label"), tab("labels", "Your labels", "l"), state.has_figures && tab("figures", "Figures", "g"));
  }

  // Caps Lock changes nothing, and a key that is held down answers once.
  function keys(event) {
    const common = state && { l: () => go(session.link({ view: "labels" })), g: () => state.has_figures && go(session.link({ view: "figures" })) };
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    if (event.repeat && key !== "j" && key !== "k") return {};
    const actions = { ...common, ...view.keys };
    return { [event.key]: actions[key] };
  }

  const refresh = () => update(address());

  function close() {
    wanted = null;
    removeEventListener("label-retried", refresh);
  }

  addEventListener("label-retried", refresh);
  drawHeader();
  return { element: el("div", { id: "labelling" }, tabs, content), update, keys, close };
}
