"""The parts that the page of a run and that of a sweep have in common."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from evalfw.core.errors import Exit
from evalfw.core.records import Status
from evalfw.results.blocks import Block, Blocks, Cases, Cell, Count, Heading, Line, Table, clip, dollars, plural
from evalfw.results.sections import Answer, Column, Place, Question, Section, View
from evalfw.results.spending import Spending
from evalfw.stats.means import Estimate

if TYPE_CHECKING:
    from evalfw.results.summary import RunSummary

type ScoreRow = tuple[list[Cell], RunSummary | None, str]
"""The cells that name a row, its run and its judge. A job that could not start has no run."""


def in_places(placed: Iterable[tuple[Place, Iterable[Block]]]) -> Blocks:
    for _, blocks in sorted(placed, key=lambda each: each[0]):
        yield from blocks


def score_table(titles: list[str], rows: Sequence[ScoreRow], *, is_sweep: bool) -> Table:
    """It has a column only where some judge has a cell for it."""
    cells = [_cells_of(summary, judge, is_sweep=is_sweep) for _, summary, judge in rows]
    used = dict.fromkeys(column for row in cells for column in row if is_sweep or not column.is_for_sweeps)
    columns = sorted(used, key=lambda column: column.order)
    header = [*titles, *(column.title for column in columns)]
    body = [
        [*names, *(own.get(column, column.blank if own else "-") for column in columns)]
        for (names, _, _), own in zip(rows, cells, strict=True)
    ]
    statuses = [summary.run.status if summary else "refused" for _, summary, _ in rows]
    if is_sweep and set(statuses) != {"finished"}:
        header.append("Status")
        body = [[*row, status] for row, status in zip(body, statuses, strict=True)]
    return Table(header, body, len(titles) + 1)


def _cells_of(summary: RunSummary | None, judge: str, *, is_sweep: bool) -> dict[Column, Cell]:
    if summary is None:
        return {}
    cells = {cell.column: cell.value for section in summary.sections for cell in section.cells() if cell.judge == judge}
    for column, cell in cells.items():
        if is_sweep and isinstance(cell, Count):
            cells[column] = Count(cell.number, cell.cases._replace(job=summary.run.job))
    return cells


def commonest_errors(runs: Iterable[tuple[View, RunSummary]]) -> Blocks:
    lines = [
        Line(f"{cause.times:,} x {view.whose(name)}: {clip(cause.error, 400)}", "", 1, view.cases(cause.results.key))
        for view, summary in runs
        for name, judge in summary.judges.items()
        for cause in judge.causes
        if cause.status is Status.JUDGE_ERROR
    ]
    if lines:
        yield Heading("Commonest errors")
        yield from lines


def footer(runs: Sequence[RunSummary]) -> Blocks:
    spent = Spending.total(summary.spending for summary in runs)
    yield Heading("")
    for note in dict.fromkeys(note for summary in runs for note in summary.notes()):
        yield Line(note, "note")
    counts = f"{spent.made:,} made ({spent.retried:,} retries), {spent.cached:,} cached"
    yield Line(f"Model calls: {counts}; {spent.cost_in_words()}; {_seconds(runs):.1f} s")


def answers_about(
    runs: Sequence[RunSummary], problems: Sequence[str], behind_problems: Cases | None, sections: Sequence[Section]
) -> list[Answer]:
    """The first section to answer a question has the word, and those that fail the run come first.

    Nothing passes while there are `problems`.
    """
    spent = Spending.total(summary.spending for summary in runs)
    cases = sum(each.run.dataset.size for each in runs)
    calls = f"{plural(spent.made, 'call')}, {spent.cached:,} cached, {_seconds(runs):.1f} s"
    offered = [Answer(Question.PASSED, "Incomplete", problems[0], "bad", behind_problems)] if problems else []
    failing_first = sorted(sections, key=lambda section: section.exit_code() is Exit.DONE)
    offered += (answer for section in failing_first for answer in section.answers())
    if not any(answer.question in (Question.BIASED, Question.BETTER) for answer in offered):
        offered.append(Answer(Question.PASSED, "No gate is set", f"Finished {plural(cases, 'case')}"))
    offered.append(Answer(Question.COST, dollars(spent.cost_usd).capitalize(), calls))
    if runs:
        offered.append(_main_figure(runs))
    first = {answer.question: answer for answer in reversed(offered)}
    return [first[question] for question in Question if question in first]


def how_sure(name: str, form: str, estimate: Estimate) -> Answer:
    detail = f"{name}; 95% interval {estimate['low']:{form}} to {estimate['high']:{form}}"
    return Answer(Question.SURE, f"{estimate['value']:{form}}", detail)


def _main_figure(runs: Sequence[RunSummary]) -> Answer:
    """A range is only over the jobs that lead with the same measure."""
    leading = [highlights[0] for summary in runs if (highlights := summary.highlights())]
    if not leading:
        return Answer(Question.SURE, "Nothing was scored", "")
    name, form = leading[0].name, leading[0].form
    values = [each.estimate["value"] for each in leading if each.name == name]
    if len(values) == 1:
        return how_sure(name, form, leading[0].estimate)
    detail = f"{name}, over {plural(len(values), 'job')}"
    return Answer(Question.SURE, f"{min(values):{form}} to {max(values):{form}}", detail)


def _seconds(runs: Sequence[RunSummary]) -> float:
    return max((summary.run.seconds for summary in runs), default=0)
