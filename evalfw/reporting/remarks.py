"""What a reader of a run's summary must be told: why it is incomplete, and what to bear in mind."""

from collections.abc import Iterator

from evalfw.calibration.families import families, family
from evalfw.measuring.tally import Tally


def notes_of(tally: Tally) -> Iterator[str]:
    run = tally.run
    yield from run.notes
    if calls := run.unrecorded.calls:
        yield f"The cost includes {calls:,} calls that were broken off. Each counts at its likely cost if unanswered."
    if "weight" in run.dataset.columns and run.mode != "calibrate":
        yield f"Means, rates and ranking measures are weighted by {run.dataset.columns['weight']}; counts are not."
    if tally.searches["hits"] and tally.searches["hits"] == tally.searches["unjudged"]:
        yield "None of the hits is in the qrels. Are the documents' ids written alike in both, leading zeros too?"
    if tally.measurer.gate.early_stop and not run.settled and run.status == "finished":
        yield "The gate was not settled early, so every case was judged."
    declared = run.config["target"].get("model")
    writers = {*tally.target_models, *([declared["name"]] if isinstance(declared, dict) else [])}
    for name, grading in run.judges.items():
        for shared in sorted(families(grading.model) & set(map(family, writers))):
            yield f"The judge {name} and the target are both {shared} models, and a model may favour its own family."


def problems_of(tally: Tally) -> list[str]:
    """Why the run is incomplete."""
    if tally.run.status != "finished":
        return [tally.run.stopped_by or "The run was interrupted."]
    crashes, tried = tally.target_errors.total(), len(tally.target_seconds)
    if 2 * crashes > tried:
        [(commonest, _)] = tally.target_errors.most_common(1)
        cases = "every case" if crashes == tried else f"{crashes:,} of {tried:,} cases"
        return [f"The target failed on {cases}: {commonest}"]
    problems, allowed = [], tally.measurer.gate.max_errors
    if tally.run.is_mixed and tally.measurer.gate.is_set:
        problems.append("Its results mix two versions of your code, so they cannot pass a gate. Run it afresh.")
    for name, judge in tally.judges.items():
        total = judge.statuses.total() - judge.statuses["skipped"]
        if (judge.incomplete / max(1, total) if allowed < 1 else judge.incomplete) > allowed:
            counts = f"{judge.incomplete:,} of {total:,} cases"
            problems.append(f"{name} had errors on {counts}; gate.max_errors is {allowed}.")
        elif not judge.statuses["scored"]:
            problems.append(f"{name} scored no case.")
    return problems
