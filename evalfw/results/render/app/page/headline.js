// To the list of cases, with only these filters set.
const linkToCases = ({ selection, judge, job }) => linkTo({ run: address().run, selection, judge, job, at: "cases" });

const seeTheCases = (cases) => el("a", { href: linkToCases(cases) }, "See the cases");

function headline(answers) {
  const cards = answers.map(({ question, answer, detail, tone, cases }) =>
    el(
      "section",
      { class: "card", "data-tone": tone },
      el("h2", {}, question),
      el("strong", {}, answer),
      el("p", {}, detail),
      cases && seeTheCases(cases),
    ),
  );
  return el("div", { id: "headline" }, cards);
}
