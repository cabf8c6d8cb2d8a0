const TIE = 0.5;

const scoreOf = (verdict) => verdict.grade ?? (verdict.score == null ? "" : rounded(verdict.score));

// Of a hit or a member. A whole line brings its outcome with it.
function outcomeOf(verdict, judge) {
  if (verdict.status === "skipped") return "not judged";
  if (verdict.status !== "scored") return verdict.status.replace("_", " ");
  if (!judge?.is_pairwise) return verdict.passed ? "pass" : "fail";
  if (verdict.score === TIE) return "tie";
  return verdict.score > TIE ? "A wins" : "B wins";
}

function peoplesWord({ people, agrees, left_out: leftOut, cross_validated: crossValidated }) {
  if (people == null) return null;
  const remarks = [leftOut && "left out of the agreement", crossValidated && `cross-validated: ${crossValidated}`].filter(Boolean);
  const given = `people gave ${people}`;
  return [agrees === false ? badge(given, "note") : el("span", { class: "faint" }, given), remarks.map((text) => el("span", { class: "faint" }, text))];
}

// `judge` has what is known of the judge, and `texts` has instructions by their keys.
function verdictView(verdict, title, judge, texts) {
  const heading = el("p", { class: "verdict-line" }, el("strong", {}, title), outcomeBadge(outcomeOf(verdict, judge), judge), !judge?.is_pairwise && scoreOf(verdict), peoplesWord(verdict));
  return el("div", { class: "verdict" }, heading, verdictDetails(verdict, judge, texts));
}

function verdictDetails(verdict, judge, texts) {
  const instructions = verdict.instructions ? texts[verdict.instructions] : judge?.instructions;
  const sent = verdict.prompt == null ? null : [instructions, verdict.prompt].filter(Boolean).join("\n\n");
  return [
    verdict.reasoning && el("div", { class: "reasoning" }, longText(verdict.reasoning)),
    verdict.error && el("div", { class: "reasoning bad" }, longText(verdict.error)),
    foldedAway("Prompt sent", sent),
    foldedAway(`Raw reply from ${verdict.model}`, verdict.raw),
    (verdict.parts ?? []).map((part) => verdictView(part, part.part, judge, texts)),
  ];
}
