function figure({ text, value, low, high, bounds: [least, most] }) {
  const place = (each) => 100 * Math.min(1, Math.max(0, (each - least) / (most - least)));
  const range = el("span", { style: `left: ${place(low)}%; right: ${100 - place(high)}%` });
  const [number, ...interval] = text.split(" ");
  const bar = el("div", { class: "interval" }, range, el("span", { style: `left: ${place(value)}%` }));
  return el("div", {}, `${number} `, el("small", {}, interval.join(" ")), bar);
}

function countLink({ number, cases }) {
  return number ? el("a", { href: linkToCases(cases) }, count(number)) : "0";
}

// On a narrow screen, each row of a wide table becomes a list of its cells, each after its `data-title`.
function table({ header, rows, left_aligned: leftAligned, is_matrix: isMatrix }, linkToJob) {
  const classOfNumbers = isMatrix ? "heat" : "number";
  const classOf = (column) => (column < leftAligned ? null : classOfNumbers);
  const numberIn = (cell) => cell.number ?? cell;
  const most = isMatrix && Math.max(1, ...rows.flatMap((row) => row.slice(leftAligned).map(numberIn)));

  function contentOf(cell, column) {
    const jobLink = header[column] === "Job" && linkToJob(cell);
    if (jobLink) return el("a", { href: jobLink }, String(cell));
    if (cell.bounds) return figure(cell);
    return cell.cases ? countLink(cell) : String(cell);
  }

  function cellOf(cell, column) {
    const style = classOf(column) === "heat" && `--share: ${numberIn(cell) / most}`;
    return el("td", { class: classOf(column), style, "data-title": header[column] }, contentOf(cell, column));
  }

  const head = el("tr", {}, header.map((title, column) => el("th", { class: classOf(column) }, title)));
  const body = rows.map((row) => el("tr", {}, row.map(cellOf)));
  const isWide = header.length > (isMatrix ? 6 : 2);
  return scrollingTable(head, body, isWide);
}

function scrollingTable(head, body, isWide) {
  return el("div", { class: "scroll" }, el("table", { class: isWide && "wide" }, el("thead", {}, head), el("tbody", {}, body)));
}
