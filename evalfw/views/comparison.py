"""How two runs differ, and which job of a sweep wins."""

from evalfw.core.records import Summary
from evalfw.core.text import as_text
from evalfw.views.blocks import Blocks, Cell, Figure, Heading, Line, Table, clip, form_of, name_of, plural
from evalfw.views.changes import setting_changes
from evalfw.views.scores import WIDTH, score_of

_COLUMNS = ["Conclusion", "A", "B", "B less A (95% CI)", "p, corrected", "Cases"]


def comparison(summary: Summary, flips_shown: int | None) -> Blocks:
    cases, weights = (
        summary["cases"],
        f", and both weighted by B's {summary['weighted_by']}" * bool(summary["weighted_by"]),
    )
    yield Heading(f"A is {summary['a']}, and B is {summary['b']}")
    yield Table(["Measure", *_COLUMNS], [[name_of(each), *_cells(each)] for each in summary["measures"]], 2)
    yield Line(f"{plural(cases['paired'], 'case')} paired by id{weights}.")
    if cases["only_a"] or cases["only_b"] or cases["changed"]:
        sides = f"{cases['only_a']:,} only in A, {cases['only_b']:,} only in B"
        yield Line(
            f"Left out: {sides}, and {cases['changed']:,} whose input, reference, context or qrels changed.", "note"
        )
    for judge, reason in summary["not_compared"].items():
        yield Line(f"Not compared: {judge or 'the qrels'}, as {reason}.", "note")
    if summary["slices"]:
        yield Heading("By slice")
        rows = [
            [clip(f"{each['slice']}: {each['value']}", 50), name_of(each), *_cells(each)] for each in summary["slices"]
        ]
        yield Table(["Slice", "Measure", *_COLUMNS], rows, 3)
    for judge, flips in summary["flips"].items():
        yield from _flips(judge, flips, flips_shown)
    yield Heading("What differs in the configs")
    yield from setting_changes(summary["config"])


def winner(found: Summary, titles: list[str], names: dict[int, list[Cell]]) -> Blocks:
    form, best = form_of(found["measure"]), names[found["best"]]
    rows: list[list[Cell]] = [[*best, "best", f"{found['score']['value']:{form}}", "", ""]]
    for lead in found["leads"]:
        outcome = "behind" if lead["conclusion"] == "better" else _concluded(lead)
        figures = f"{lead['score']['value']:{form}}", _difference(lead), _p(lead)
        rows.append([*names[lead["over"]], outcome, *figures])
    yield Heading(f"Which wins on {found['measure']}, graded by {found['graded_by']}")
    yield Table(
        [*titles, "Conclusion", found["measure"], "The best's lead (95% CI)", "p, corrected"], rows, len(titles) + 1
    )
    setting = ", ".join(f"{key}={value}" for key, value in zip(titles[1:], best[1:], strict=True))
    if found["is_real"]:
        yield Line(f"Job {best[0]} ({setting}) wins, and its lead over each other job is real.", "good")
    else:
        close = ", ".join(str(lead["over"]) for lead in found["leads"] if lead["conclusion"] != "better")
        yield Line(f"Job {best[0]} ({setting}) scores best, but its lead over job {close} could be noise.", "note")


def _cells(each: Summary) -> list[Cell]:
    form = form_of(each["measure"])
    return [
        _concluded(each),
        f"{each['a']:{form}}",
        f"{each['b']:{form}}",
        _difference(each),
        _p(each),
        f"{each['cases']:,}",
    ]


def _difference(each: Summary) -> Figure:
    reach = max(abs(each["difference"]["low"]), abs(each["difference"]["high"]), 0.5)
    return Figure(each["difference"], "+" + form_of(each["measure"]), (-reach, reach))


def _p(each: Summary) -> str:
    return "<0.001" if each["p"] < 0.001 else f"{each['p']:.3f}"


def _concluded(each: Summary) -> str:
    if each["conclusion"] != "cannot tell":
        return str(each["conclusion"])
    return (
        f"cannot tell: needs about {each['more_cases']:,} more cases"
        if each["more_cases"]
        else "cannot tell: no difference"
    )


def _flips(judge: str, flips: Summary, most: int | None) -> Blocks:
    if not flips["cases"]:
        return
    yield Heading(f"Flipped for {judge}: {flips['now_fail']:,} now fail, {flips['now_pass']:,} now pass")
    for now_passes in (False, True):
        for case in [each for each in flips["cases"] if each["now_passes"] == now_passes][:most]:
            about = f": {clip(as_text(case['input']), WIDTH)}" if "input" in case else ""
            yield Line(
                f"{clip(case['id'], 40)} now {'passes' if now_passes else 'fails'}{about}",
                "good" if now_passes else "bad",
                1,
            )
            for side, said in ((side, case[side]) for side in "ab" if side in case):
                output, reason = clip(as_text(said["output"]), WIDTH), clip(said["reasoning"] or "", 2 * WIDTH)
                yield Line(f"{side.upper()} scored {score_of(said)} for: {output}", depth=2)
                yield Line(reason, depth=3)
