const PLOT = { width: 400, height: 200, left: 36, right: 16, top: 18, bottom: 26 };

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const plotX = (share) => PLOT.left + share * (PLOT.width - PLOT.left - PLOT.right);
const plotY = (share) => PLOT.height - PLOT.bottom - share * (PLOT.height - PLOT.top - PLOT.bottom);
const caption = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, String(text));
const tick = (share, text, anchor) => caption(plotX(share), PLOT.height - 8, text, anchor);
const level = (share) => svg("line", { class: "axis", x1: plotX(0), x2: plotX(1), y1: plotY(share), y2: plotY(share) });
const polyline = (points) => svg("g", {}, svg("polyline", { class: "line", points }));
const plot = (title, ...marks) =>
  svg("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "group", "aria-label": title }, ...marks);

function histogram({ title, bins }) {
  const most = Math.max(...bins.map((bin) => bin.count));
  const bars = bins.map((bin, number) => {
    const [from, middle, to] = [0.08, 0.5, 0.92].map((offset) => (number + offset) / bins.length);
    const top = plotY(bin.count / most);
    const link = bin.count > 0 && bin.cases && { href: linkToCases(bin.cases), "aria-label": `${bin.name}: ${plural(bin.count, "case")}` };
    return svg(
      link ? "a" : "g",
      { class: bin.tone, ...link },
      svg("rect", { class: "mark", x: plotX(from), y: top, width: plotX(to) - plotX(from), height: plotY(0) - top, rx: 3, opacity: 0.8 }),
      bin.count > 0 && caption(plotX(middle), top - 4, `${SIGNS[bin.tone] ?? ""} ${count(bin.count)}`),
      tick(middle, bin.name),
    );
  });
  return plot(title, level(0), bars);
}

// Each point with its interval, on an axis that spans the intervals.
// `placeOf` gives a point's place from 0 to 1 across the chart. `more` is given the two scales, and gives further marks.
function estimates(title, points, { placeOf, titleOf, more, linkOf = () => null }) {
  const low = Math.floor(Math.min(...points.map((point) => point.low)) * 10) / 10;
  const high = Math.ceil(Math.max(...points.map((point) => point.high)) * 10) / 10;
  const y = (value) => plotY((value - low) / (high - low));
  const x = (point, number) => plotX(0.05 + 0.9 * placeOf(point, number));
  const levels = [0, 0.5, 1].flatMap((share) => [
    level(share),
    caption(PLOT.left - 6, plotY(share) + 4, (low + share * (high - low)).toFixed(2), "end"),
  ]);
  const marks = points.map((point, number) =>
    svg(
      linkOf(point) ? "a" : "g",
      { href: linkOf(point) },
      svg("title", {}, `${titleOf(point)}: ${[point.value, point.low, point.high].map((each) => each.toFixed(3)).join(", ")}`),
      svg("line", { class: "whisker", x1: x(point, number), x2: x(point, number), y1: y(point.low), y2: y(point.high) }),
      svg("circle", { class: "mark", cx: x(point, number), cy: y(point.value), r: 4 }),
    ),
  );
  return plot(title, levels, marks, more(x, y));
}

function trend({ title, points }, source) {
  const placeOf = (_, number) => number / (points.length - 1);
  const more = (x, y) => [
    polyline(points.map((point, number) => [x(point, number), y(point.value)])),
    tick(0, dateAndTime(points[0].at), "start"),
    tick(1, "this run", "end"),
  ];
  return estimates(title, points, { placeOf, titleOf: (point) => point.run, more, linkOf: (point) => source.linkToRun(point.run) });
}

function timeline({ title, points, since }) {
  const [first, last] = [points[0].at, points.at(-1).at];
  const placeOf = ({ at }) => Math.min(1, Math.max(0, (at - first) / (last - first)));
  const titleOf = (point) => `${dateAndTime(point.at)}, ${point.cases} cases`;
  const more = (x, y) => [
    polyline(points.map((point) => [x(point), y(point.value)])),
    since != null &&
      svg(
        "g",
        { class: "bad" },
        svg("line", { class: "line", x1: x({ at: since }), x2: x({ at: since }), y1: plotY(0), y2: plotY(1), "stroke-dasharray": 4 }),
        caption(x({ at: since }), plotY(1) - 5, "fall"),
      ),
    tick(0, dateAndTime(first), "start"),
    tick(1, dateAndTime(last), "end"),
  ];
  return estimates(title, points, { placeOf, titleOf, more });
}

function scatter({ title, points }) {
  const dearest = points.reduce((one, other) => (other.x > one.x ? other : one));
  const placeOf = (point) => point.x / (dearest.x || 1);
  const titleOf = (point) => `${point.name}, ${point.cost}`;
  const more = (x, y) => [
    ...points.map((point) => caption(x(point) + 8, y(point.value) + 4, point.job, "start")),
    tick(0.05, "$0"),
    dearest.x > 0 && tick(0.95, dearest.cost),
  ];
  const chart = estimates(title, points, { placeOf, titleOf, more });
  return [chart, el("p", { class: "faint" }, "Each point has its job's number and its 95% interval.")];
}

function grid({ cells }) {
  const [rows, columns] = ["row", "column"].map((key) => [...new Set(cells.map((cell) => cell[key]))]);
  const cellAt = (row, column) => {
    const cell = cells.find((each) => each.row === row && each.column === column);
    return el("td", { class: "heat", style: `--share: ${Math.max(0, cell?.share ?? 0)}`, "data-title": column }, cell?.text ?? "-");
  };
  const head = el("tr", {}, el("th"), columns.map((column) => el("th", { class: "heat" }, column)));
  const body = rows.map((row) => el("tr", {}, el("td", {}, row), columns.map((column) => cellAt(row, column))));
  return scrollingTable(head, body, true);
}

const CHARTS = { histogram, trend, timeline, scatter, grid };
