const { about, cases } = JSON.parse($("#data").textContent);

function figure({ text, value, low, high, bounds: [least, most] }) {
  const place = (each) => 100 * Math.min(1, Math.max(0, (each - least) / (most - least)));
  const range = el("span", { style: `left: ${place(low)}%; right: ${100 - place(high)}%` });
  const [number, ...interval] = text.split(" ");
  return [`${number} `, el("small", {}, interval.join(" ")), el("div", { class: "interval" }, range, el("span", { style: `left: ${place(value)}%` }))];
}

function table({ header, rows, left_aligned: leftAligned, is_matrix: isMatrix }) {
  const classOf = (column) => (column < leftAligned ? null : isMatrix ? "heat" : "number");
  const most = isMatrix && Math.max(1, ...rows.flatMap((row) => row.slice(leftAligned)));
  const cell = (content, column) => {
    const isJob = header[column] === "Job" && about.jobs.includes(content);
    const inner = isJob ? el("a", { href: `${content}/report.html` }, `${content}`) : content?.bounds ? figure(content) : `${content}`;
    return el("td", { class: classOf(column), style: classOf(column) === "heat" ? `--share: ${content / most}` : null }, inner);
  };
  const head = el("tr", {}, header.map((title, column) => el("th", { class: classOf(column) }, title)));
  const body = rows.map((row) => el("tr", {}, row.map(cell)));
  return el("div", { class: "scroll" }, el("table", {}, el("thead", {}, head), el("tbody", {}, body)));
}

// A heading starts a card.
function cardsOf(blocks) {
  const cards = [];
  for (const block of blocks) {
    if ("heading" in block || !cards.length) cards.push(el("section", { class: "card" }));
    if (block.heading) cards.at(-1).append(el("h2", {}, block.heading));
    else if (block.rows) cards.at(-1).append(table(block));
    else if (block.text) cards.at(-1).append(el("p", { class: `${block.tone} depth${block.depth}` }, block.text));
  }
  return cards;
}

document.title = `${about.headline[0].answer} · evalfw ${about.kind} ${about.title}`;
$("h1").textContent = about.kind;
$("#about").textContent = [about.title, about.dataset].filter(Boolean).join(" · ");
for (const { question, answer, detail, tone } of about.headline) {
  $("#headline").append(el("section", { class: "card", "data-tone": tone }, el("h2", {}, question), el("strong", {}, answer), el("p", {}, detail)));
}
const [overview, ...sections] = cardsOf(about.blocks);
const charts = about.charts.map((chart) => el("section", { class: "card" }, el("h2", {}, chart.title), CHARTS[chart.kind](chart)));
$("#cards").append(overview, ...charts, ...sections);
if (cases.length) showCases(cases, about);
