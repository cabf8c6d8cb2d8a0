const PAGE_SIZE = 100;

function outcomeOf(verdict) {
  if (verdict.status === "judge_error") return ["judge error", "note"];
  if (verdict.status === "target_error") return ["target error", "bad"];
  if (verdict.status === "not_applicable") return ["not applicable", "faint"];
  if (verdict.passed == null) return ["not judged", "faint"];
  return verdict.passed ? ["pass", "good"] : ["fail", "bad"];
}

function badge(verdict) {
  const [outcome, tone] = outcomeOf(verdict);
  return el("span", { class: `badge ${tone}` }, outcome);
}

const flat = (value) => (value && typeof value === "object" ? Object.values(value).map(flat).join(" · ") : String(value ?? ""));
const folded = (title, text) => (text == null ? null : el("details", {}, el("summary", {}, title), el("div", { class: "text" }, text)));

function verdictDetail(verdict, instructions) {
  const said = el("div", { class: "fields" }, field("Output", verdict.rank && verdict.output), field("Reasoning", verdict.reasoning || null), field("Error", verdict.error));
  const sent = verdict.prompt == null ? null : [instructions, verdict.prompt].filter(Boolean).join("\n\n");
  const parts = (verdict.parts ?? []).map((part) =>
    typeof part === "string"
      ? el("p", { class: "note" }, part)
      : el(
          "div",
          { class: "part" },
          el("strong", {}, part.rank ? `${part.rank}. ${part.part} ` : `${part.part} `),
          badge(part),
          ` ${scoreOf(part)}`,
          part.qrel != null && el("span", { class: "faint" }, ` · graded ${part.qrel} in the qrels`),
          verdictDetail(part, instructions),
        ),
  );
  // A search's own verdict is that of its top hit, which is among the parts.
  if (verdict.parts?.[0]?.rank) return parts;
  return [said, folded("Prompt sent", sent), folded(`Raw reply from ${verdict.model}`, verdict.raw), ...parts];
}

function caseDetail(line, instructions) {
  const titles = { input: "Input", output: "Output", output_b: "Output B", reference: "Reference", context: "Context" };
  Object.assign(titles, { tool_calls: "Tool calls", people: "People gave", retrieval: "Ranking" });
  if (line.parts[0]?.rank) delete titles.output;
  const fields = Object.entries(titles).map(([key, title]) => field(title, line[key]));
  return [el("div", { class: "fields" }, fields), ...verdictDetail(line, instructions), folded("Traceback", line.traceback)];
}

function showCases(lines, about) {
  const body = $("#cases tbody");
  const differs = (key) => lines.some((line) => line[key] !== lines[0][key]);
  const firstMeasure = Object.keys(lines.find((line) => Object.keys(line.retrieval ?? {}).length)?.retrieval ?? {})[0];
  const columns = [
    { title: "Result", width: 112, cell: badge, key: (line) => line.merit },
    lines.some((line) => line.judge) && { title: "Score", width: 80, cell: scoreOf, key: (line) => line.score ?? -Infinity },
    lines.some((line) => line.people != null) && { title: "People", width: 84, cell: (line) => line.people ?? "" },
    firstMeasure && { title: firstMeasure, width: 96, cell: (line) => line.retrieval?.[firstMeasure]?.toFixed(3) ?? "" },
    differs("weight") && { title: "Weight", width: 84, cell: (line) => String(line.weight ?? 1), key: (line) => line.weight ?? 1 },
    differs("job") && { title: "Job", width: 60, cell: (line) => String(line.job) },
    differs("judge") && { title: "Judge", width: 130, cell: (line) => line.judge },
    { title: "Id", width: 130, cell: (line) => line.id + (line.repeat ? ` (${line.repeat + 1})` : "") },
    ...["input", "output"].map((key) => ({ title: key[0].toUpperCase() + key.slice(1), cell: (line) => flat(line[key]).slice(0, 300) })),
    lines.some((line) => line.output_b) && { title: "Output B", cell: (line) => flat(line.output_b).slice(0, 300) },
    lines.some((line) => line.judge) && { title: "Reasoning", cell: (line) => flat(line.reasoning ?? line.error).slice(0, 300) },
  ].filter(Boolean);
  const facets = {
    "Any result": (line) => outcomeOf(line)[0],
    "Any judge": (line) => line.judge,
    "Any job": (line) => (line.job == null ? null : `job ${line.job}`),
    "Any label": (line) => ({ true: "agrees with people", false: "disagrees with people" })[line.agrees],
  };
  const filters = Object.entries(facets).flatMap(([any, of]) => {
    const options = [...new Set(lines.map(of))].filter((each) => each != null).sort();
    const choices = [el("option", { value: "" }, any), ...options.map((each) => el("option", { value: each }, each))];
    return options.length > 1 ? [{ of, select: el("select", { "aria-label": any, onchange: refresh }, choices) }] : [];
  });
  const texts = new Map();
  let matching = [];
  let drawn = 0;

  function textOf(line) {
    const hits = line.parts.map((part) => [part.part, part.output, part.reasoning]);
    if (!texts.has(line)) texts.set(line, flat([line.id, line.input, line.output, line.output_b, line.reasoning, line.error, hits]).toLowerCase());
    return texts.get(line);
  }

  function toggle(row, line) {
    const isOpen = row.getAttribute("aria-expanded") === "true";
    row.setAttribute("aria-expanded", !isOpen);
    if (isOpen) return row.nextElementSibling.remove();
    const detail = caseDetail(line, about.instructions[`${line.job ?? ""}/${line.judge}`]);
    row.after(el("tr", { class: "detail" }, el("td", { colspan: columns.length }, detail)));
  }

  function drawMore() {
    for (const line of matching.slice(drawn, (drawn += PAGE_SIZE))) {
      const attributes = { class: "case", tabindex: 0, "aria-expanded": false, onclick: () => toggle(row, line) };
      const row = el("tr", attributes, columns.map((column) => el("td", {}, column.cell(line))));
      body.append(row);
    }
    $("#more").hidden = drawn >= matching.length;
  }

  function refresh() {
    const words = $("#search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const fits = (line) => filters.every(({ of, select }) => !select.value || of(line) === select.value);
    matching = lines.filter((line) => fits(line) && words.every((word) => textOf(line).includes(word)));
    $("#count").textContent = `${matching.length.toLocaleString("en")} of ${lines.length.toLocaleString("en")}`;
    body.replaceChildren();
    drawn = 0;
    drawMore();
  }

  function sortBy(column, heading) {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    for (const each of heading.parentNode.children) each.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keys = new Map(lines.map((line) => [line, (column.key ?? column.cell)(line)]));
    lines.sort((a, b) => sign * (column.key ? keys.get(a) - keys.get(b) || 0 : compare(keys.get(a), keys.get(b))));
    refresh();
  }

  function move(step) {
    if (step > 0 && document.activeElement === [...body.querySelectorAll(".case")].at(-1)) drawMore();
    const rows = [...body.querySelectorAll(".case")];
    rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
  }

  const headings = columns.map((column) => {
    const button = el("button", { onclick: () => sortBy(column, button.parentNode) }, column.title);
    return el("th", { style: column.width && `width: ${column.width}px` }, button);
  });
  $("#cases thead tr").append(...headings);
  $("#filters").append(...filters.map(({ select }) => select));
  $("#search").addEventListener("input", refresh);
  $("#more").addEventListener("click", drawMore);
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") event.target.blur();
    const inTable = event.target.matches(".case");
    const keys = { "/": () => $("#search").focus(), j: () => move(1), k: () => move(-1) };
    const action = { ...keys, ...(inTable && { ArrowDown: keys.j, ArrowUp: keys.k, Enter: () => event.target.click() }) }[event.key];
    if (action && isShortcut(event)) {
      event.preventDefault();
      action();
    }
  });
  if (lines.length < about.total) {
    const [part, whole] = [lines.length, about.total].map((count) => count.toLocaleString("en"));
    $("#partial").textContent = `Only the worst ${part} of ${whole} results are here to search. The figures above are of all, and results.jsonl has every one.`;
    $("#partial").hidden = false;
  }
  $("#cases").hidden = false;
  sortBy(columns[0], headings[0]);
}
