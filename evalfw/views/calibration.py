"""What `calibrate` found of one judge."""

from evalfw.core.records import Summary
from evalfw.views.blocks import Blocks, Cell, Figure, Heading, Line, Table, dollars, plural
from evalfw.views.scores import case_lines, score_of
from evalfw.views.trust import TONES

_DISAGREEMENTS_SHOWN = 5
_SHARES = {
    "accuracy": "Agreement",
    "commonest_answer": "  always giving the commonest answer",
    "order_accuracy": "Agreement, mean over both orders",
    "good_passed": "Good outputs passed",
    "bad_caught": "Bad outputs caught",
}
_COEFFICIENTS = {
    "kappa": "Cohen's kappa",
    "scale_kappa": "Cohen's kappa on the scale",
    "weighted_kappa": "Weighted kappa",
    "alpha": "Krippendorff's alpha",
    "spearman": "Spearman",
    "auc": "AUC",
}


def agreement(name: str, judge: Summary) -> Blocks:
    found = judge["agreement"]
    split = f"; {found['split']:,} on which people are split are left out" if "split" in found else ""
    yield Heading(f"{name} against {plural(found['labels'], 'label')}{split}")
    if found.get("is_cross_validated"):
        yield Line(
            "Its threshold or band was fitted on these labels, so its passes and fails here are cross-validated."
        )
    if "accuracy" in found:
        yield _measures(found)
        for key in ("confusion", "scale_confusion"):
            if matrix := found.get(key):
                rows = [
                    [f"People: {level}", *counts]
                    for level, counts in zip(matrix["levels"], matrix["counts"], strict=True)
                ]
                yield Table(["", *(f"Judge: {level}" for level in matrix["levels"])], rows, is_matrix=True)


def disagreements(judge: Summary) -> Blocks:
    if cases := judge["agreement"].get("disagreements", []):
        yield Heading("Worst disagreements")
    for case in cases[:_DISAGREEMENTS_SHOWN]:
        yield from case_lines(case, f"scored {score_of(case)} where people gave {case['label']}")


def conclusion(name: str, judge: Summary) -> Blocks:
    found = judge["agreement"]
    yield Heading(f"Conclusion for {name}")
    yield Line(_in_words(found), TONES.get(found["conclusion"], "note"))
    if people := found.get("people", {}).get("kappa"):
        yield Line(f"People agree with each other at kappa {people['value']:.2f}, which is about the most to expect.")
    if (fitted := found.get("fitted")) and fitted.get("kappa"):
        yield from (_band if "band" in fitted else _threshold)(name, judge, fitted)
    if "file" in found:
        yield Line(f"Saved in {found['file']}, for later runs to show.")
    elif found.get("is_outweighed"):
        yield Line("Not saved: the earlier calibration has more labels, and stays.", "note")


def _measures(found: Summary) -> Table:
    people = found.get("people", {})
    rows: list[list[Cell]] = [
        [title, Figure(found[key], form), *([Figure(people[key], form) if key in people else ""] if people else [])]
        for titles, form in ((_SHARES, ".1%"), (_COEFFICIENTS, ".3f"))
        for key, title in titles.items()
        if key in found
    ]
    return Table(["Measure", "Judge and people (95% CI)", *["People with each other"] * bool(people)], rows)


def _in_words(found: Summary) -> str:
    kappa, bar = f"kappa is {Figure(found.get('kappa'), '.2f')}", f"{found['bar']:g}"
    if found["conclusion"] == "trusted":
        return f"Trusted: {kappa}, which is {bar} or more throughout."
    if found["conclusion"] == "not trusted":
        return f"Not trusted: {kappa}, which is under {bar} throughout."
    why = "nearly all the labels are the same" if found.get("is_lopsided") else f"{kappa} against a bar of {bar}"
    return f"Too few labels to tell: {why}. It would take about {found['more_labels']:,} more."


def _threshold(name: str, judge: Summary, fitted: Summary) -> Blocks:
    found, figures = (
        judge["agreement"],
        f"cross-validated kappa {Figure(fitted['kappa'], '.2f')}, agreement {Figure(fitted['accuracy'])}",
    )
    if fitted["threshold"] == judge["threshold"]:
        yield Line(f"No other threshold fits the labels better than {judge['threshold']:g}.")
    elif fitted["kappa"]["value"] > found["kappa"]["value"] or found.get("is_cross_validated"):
        yield Line(f"The labels fit a threshold of {fitted['threshold']!r}: {figures} ({fitted['conclusion']}).")
        yield Line(f"To use it, set it in the judge's file, or add judge.{name}.threshold={fitted['threshold']!r}.")
    else:
        yield Line(f"Keep the threshold: a fitted one ({fitted['threshold']:g}) does no better, with {figures}.")


def _band(name: str, judge: Summary, fitted: Summary) -> Blocks:
    dear, band = fitted["dear_alone"], "[{!r},{!r}]".format(*fitted["band"])
    sent = f"{fitted['escalated']['value']:.0%}"
    kappas = (
        f"kappa is {Figure(fitted['kappa'], '.2f')}, against {Figure(dear['kappa'], '.2f')} for the dear judge alone"
    )
    yield Line(f"The labels fit the band {band}. Cross-validated, it sends on {sent} of cases, and {kappas}.")
    if "usd_per_1000" in fitted and dear.get("usd_per_1000"):
        saved = 1 - fitted["usd_per_1000"] / dear["usd_per_1000"]
        costs = f"{dollars(fitted['usd_per_1000'])} against {dollars(dear['usd_per_1000'])}"
        yield Line(f"1,000 cases cost {costs}, which {'saves' if saved >= 0 else 'adds'} {abs(saved):.0%}.")
        if saved <= 0:
            yield Line("The cheap judge saves nothing here: use the dear one alone.")
            return
    yield Line(f"To use it, set it in the judge's file, or add 'judge.{name}.band={band}'.")
