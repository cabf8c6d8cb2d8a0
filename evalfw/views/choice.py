"""Which of a sweep's calibrated judges to choose."""

from evalfw.core.records import Summary
from evalfw.views.blocks import Blocks, Cell, Figure, Heading, Line, Table, dollars
from evalfw.views.trust import TONES


def choice(found: Summary, jobs: dict[int, Summary], titles: list[str], names: dict[int, list[Cell]]) -> Blocks:
    if found.get("labels_differ"):
        yield Heading("These jobs cannot be ranked")
        yield Line(
            "People's passes and fails differ between them. Give all one label column and one dataset.label_threshold.",
            "note",
        )
        return
    rows: list[list[Cell]] = []
    for each in found["ranking"]:
        measured = jobs[each["job"]]["judges"][each["judge"]]["agreement"]
        behind = Figure(each["behind_best"], "+.2f", (-1, 1)) if "behind_best" in each else "best"
        figures = Figure(measured["kappa"], ".2f"), behind, Figure(measured["accuracy"])
        cost = dollars(measured.get("usd_per_1000")).removeprefix("cost ")
        rows.append([*names[each["job"]], each["judge"], measured["conclusion"], *figures, cost])
    yield Heading("Agreement with people, best first")
    yield Table(
        [*titles, "Judge", "Conclusion", "Kappa (95% CI)", "Against the best", "Agreement", "Per 1,000"],
        rows,
        len(titles) + 2,
    )
    within, unsure = f"within {found['margin']} kappa of the best", ", ".join(map(str, found["undecided"]))
    if chosen := found.get("chosen"):
        judge = jobs[chosen["job"]]["judges"][chosen["judge"]]
        which = f"job {chosen['job']}, {chosen['judge']}" + (f" on {judge['model']}" if "model" in judge else "")
        yield Line(
            f"The cheapest that is shown to be {within}: {which}.", TONES.get(judge["agreement"]["conclusion"], "note")
        )
        if unsure:
            yield Line(f"More labels might show that a cheaper one is as good (job {unsure}).")
    else:
        yield Line(
            "There are too few labels to choose"
            + f": a cheaper one (job {unsure}) may or may not be {within}" * bool(unsure)
            + ".",
            "note",
        )
