"""Sums up a run."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import pairwise

from evalfw.calibration.biases import self_preference
from evalfw.calibration.correction import corrected_estimates
from evalfw.core.errors import Exit
from evalfw.core.records import Summary
from evalfw.gating.gate import check_gate
from evalfw.measuring.measures import ERROR, QRELS, Measure, counted
from evalfw.measuring.spending import percentiles, total_spending, unrecorded_spending
from evalfw.measuring.tally import Tally
from evalfw.reporting.remarks import notes_of, problems_of
from evalfw.store import Grading

FORMAT = 1
_BINS = 10
_CAUSES_SHOWN = 3
_USUAL_KAPPA_BAR = 0.6


def summarise(tally: Tally) -> Summary:
    run, problems = tally.run, problems_of(tally)
    estimates = _estimates(tally)
    judges = {name: _judge(tally, name, estimates["judges"][name]) for name in tally.judges}
    if "retrieval" in estimates:
        graded_by = QRELS if run.config["dataset"].get("qrels") else next(iter(judges))
        estimates["retrieval"] |= _searches(tally, graded_by)
    lineage = {
        "mode": None if run.mode == "run" else run.mode,
        "job": run.job if run.sweep else None,
        "varied": run.varied or None,
        "parent": run.parent,
        "rejudges": run.rejudges,
    }
    gate = check_gate(tally, judges, is_complete=not problems)
    return {
        "format": FORMAT,
        "run": run.id,
        **{key: value for key, value in lineage.items() if value is not None},
        "status": run.status,
        "exit_code": Exit.INCOMPLETE if problems else Exit.GATE_FAILED if gate.get("gate") == "failed" else Exit.DONE,
        "problems": problems,
        **gate,
        "cases": run.dataset.size,
        "repeats": run.repeats,
        "seconds": round(run.seconds, 3),
        **({"target_latency_s": percentiles(tally.target_seconds)} if any(tally.target_seconds) else {}),
        **_target_errors(tally),
        **total_spending([*judges.values(), unrecorded_spending(run.unrecorded)]),
        "dataset": {key: value for key, value in asdict(run.dataset).items() if key not in ("id", "size")},
        **estimates,
        "judges": judges,
        **_slices(tally),
        "notes": list(notes_of(tally)),
        "store": str(tally.store.folder),
        **run.provenance,
    }


def with_uploads(summary: Summary, uploads: dict[str, Summary]) -> Summary:
    codes = [Exit.DONE if upload["complete"] else Exit.NOT_UPLOADED for upload in uploads.values()]
    return summary | {"trackers": uploads, "exit_code": Exit.most_serious([summary["exit_code"], *codes])}


def _target_errors(tally: Tally) -> Summary:
    if not tally.target_errors:
        return {}
    causes = [{"error": error, "count": count} for error, count in tally.target_errors.most_common(_CAUSES_SHOWN)]
    return {"target_errors": tally.target_errors.total(), "target_error_causes": causes}


def _estimates(tally: Tally, rows: Sequence[int] | None = None) -> Summary:
    """The run's own `retrieval` is by the qrels or, with none, by its first judge."""
    judges: Summary = {name: {} for name in tally.judges}
    rankings: Summary = {}
    for measure in tally.series:
        home = rankings.setdefault(measure.judge, {}) if measure.is_ranking else judges[measure.judge]
        if estimate := tally.estimate(measure, rows):
            home[measure.name] = estimate
    for name in rankings.keys() & judges.keys():
        judges[name]["retrieval"] = dict(rankings[name])
    return {"judges": judges} | ({"retrieval": next(iter(rankings.values()))} if rankings else {})


def _slices(tally: Tally) -> Summary:
    found: Summary = {}
    for column, name, rows in tally.cases.slices():
        found.setdefault(column, {})[name] = {"cases": len(rows) // tally.run.repeats, **_estimates(tally, rows)}
    return {"slices": found} if found else {}


def _judge(tally: Tally, name: str, estimates: Summary) -> Summary:
    judge, sheet = tally.judges[name], tally.sheets.get(name)
    if judge.grading.is_pairwise:
        estimates["win_rate"] = estimates.get("mean")
    estimates["distribution"] = _distribution(tally.series[Measure(name, "mean")], judge.grading)
    if tally.run.repeats > 1:
        estimates["flip_rate"] = tally.cases.estimate(_flips(tally, name))
    if "retrieval" in estimates:
        estimates["retrieval"] |= _searches(tally, name)
    if sheet and tally.run.mode != "calibrate":
        estimates |= corrected_estimates(sheet)
    if sheet and (tally.run.mode == "calibrate" or any(entry.key in sheet.source.given for entry in sheet.entries)):
        from evalfw.calibration.measures import measure_agreement

        bar = tally.measurer.gate.of_judge(name).get("kappa", _USUAL_KAPPA_BAR)
        estimates["agreement"] = measure_agreement(sheet, tally.pairs[name], bar, fits=tally.run.mode == "calibrate")
    probes = tally.probes[name].summary() if name in tally.probes else {}
    if sheet and tally.run.mode != "run" and (preference := self_preference(sheet)):
        probes["self_preference"] = preference
    summary = judge.summary(estimates | {"probes": probes or None})
    if tally.run.mode == "calibrate":
        summary.pop("calibration", None)  # This run's own takes its place.
    return summary | ({"instructions": tally.store.text(key)} if (key := judge.spending.instructions) else {})


def _distribution(scores: Iterable[float], grading: Grading) -> list[Summary]:
    """Counts at each level or, where scores fall between levels, in tenths of the scale."""
    counts = Counter(score for score in scores if score > ERROR)
    names = {value: name for name, value in grading.levels.items()} or {grading.low: "", grading.high: ""}
    if counts.keys() <= names.keys() and len(names) <= _BINS + 1:
        return [
            {"name": name or f"{value:g}", "low": value, "high": value, "count": counts[value]}
            for value, name in names.items()
        ]
    edges = [round(grading.low + (grading.high - grading.low) * number / _BINS, 9) for number in range(_BINS + 1)]
    bins: list[Summary] = [{"name": f"{low:g}+", "low": low, "high": high, "count": 0} for low, high in pairwise(edges)]
    for score, count in counts.items():
        bins[bisect(edges[1:-1], score)]["count"] += count
    return bins


def _searches(tally: Tally, source: str) -> Summary:
    counts, series = tally.searches, tally.series[Measure(source, "mrr")]
    hits, unjudged = (counts[f"{key} {source}".strip()] for key in ("hits", "unjudged"))
    measured = sum(value is not None for value in counted(series))
    return {
        "graded_by": source or "qrels",
        "queries": measured,
        "left_out": counts["queries"] - measured,
        "empty_share": counts["empty"] / max(1, counts["queries"]),
        "unjudged_share": unjudged / max(1, hits),
    }


def _flips(tally: Tally, judge: str) -> Iterator[bool | None]:
    """At the first record of each case with two outcomes or more: whether it both passed and failed."""
    series, repeats = tally.series[Measure(judge, "pass_rate")], tally.run.repeats
    for start in range(0, len(series), repeats):
        outcomes = [each for each in counted(series[start : start + repeats]) if each is not None]
        yield from [len(set(outcomes)) > 1 if len(outcomes) > 1 else None, *[None] * (repeats - 1)]
