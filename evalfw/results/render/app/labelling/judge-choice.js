// A label is for one judge's rubric, so a run with several asks which.
function judgeChoice(label, judges) {
  const links = judges.map((judge, place) => el("a", { href: linkTo({ label, judge }) }, place < 9 && keyCap(String(place + 1)), judge));
  return {
    element: el("section", { id: "judge-choice", class: "card" }, el("h2", {}, "Whose rubric will you label by?"), el("nav", {}, links)),
    keys: Object.fromEntries(links.map((link, place) => [place + 1, () => link.click()])),
  };
}
