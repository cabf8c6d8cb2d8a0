// A heading starts a card. The charts come after the first card.
function cards({ blocks, charts }, source) {
  const drawn = [];
  for (const block of blocks) {
    if ("heading" in block || !drawn.length) drawn.push(el("section", { class: "card" }));
    if (block.heading) drawn.at(-1).append(el("h2", {}, block.heading));
    else if (block.rows) drawn.at(-1).append(table(block, source.linkToJob));
    else if (block.text) drawn.at(-1).append(lineOfText(block));
  }
  const [overview, ...sections] = drawn.filter((card) => card.childElementCount);
  const pictures = charts.map((chart) => el("section", { class: "card" }, el("h2", {}, chart.title), CHARTS[chart.kind](chart, source)));
  return el("div", { id: "cards" }, overview, pictures, sections);
}

function lineOfText({ text, tone, depth, cases }) {
  return el("p", { class: `${tone} depth${depth}` }, text, cases && [" ", seeTheCases(cases)]);
}
