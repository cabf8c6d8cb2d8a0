"""What differs between a run and its rerun."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from evalfw.core.text import digest

_NOT_SET_UP = ("config.out", "config.store", "config.run.cache")
_FLIPS_NAMED = 20


@dataclass(frozen=True)
class Snapshot:
    config: dict[str, Any]
    summary: dict[str, Any]
    cases: dict[tuple[str, str, int], tuple[str, float | None, bool | None]]
    """For each judge, id and repeat: a hash of the output, the score, and whether it passed."""


def snapshot(config: dict[str, Any], summary: dict[str, Any], lines: Iterable[dict[str, Any]]) -> Snapshot:
    cases = {
        (line["judge"], line["id"], line["repeat"]): (digest(line["output"]), line["score"], line["passed"])
        for line in lines
    }
    return Snapshot(config, summary, cases)


def changes(before: Snapshot, after: Snapshot) -> dict[str, Any]:
    then, now = dict(_set_up(before)), dict(_set_up(after))
    # A package or module that only one of them imported is no change.
    set_up = {
        key: values
        for key, values in differing(then, now).items()
        if not key.startswith(_NOT_SET_UP)
        and ((key in then and key in now) or not key.startswith(("packages.", "files.")))
    }
    return {
        "since": before.summary["run"],
        "set_up": set_up,
        "judges": {
            name: _results(name, before, after) for name in after.summary["judges"] if name in before.summary["judges"]
        },
    }


def differing(a: dict[str, Any], b: dict[str, Any]) -> dict[str, list[Any]]:
    then, now = dict(_flat(a, "")), dict(_flat(b, ""))
    return {key: [then.get(key), now.get(key)] for key in then | now if then.get(key) != now.get(key)}


def _set_up(run: Snapshot) -> Iterator[tuple[str, Any]]:
    summary = run.summary
    answered_by = {name: sorted(judge.get("answered_by", ())) for name, judge in summary["judges"].items()}
    dataset = {"content": summary["dataset"]["digest"], "cases": summary["cases"], **summary["dataset"]["details"]}
    facts = {"config": run.config, "dataset": dataset, "answered_by": answered_by}
    return _flat(facts | {key: summary[key] for key in ("git", "packages", "files")}, "")


def _flat(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flat(item, f"{key}.{name}" if key else name)
    else:
        yield key, value


def _results(judge: str, before: Snapshot, after: Snapshot) -> dict[str, Any]:
    counts = Counter(compared=0, outputs_changed=0, scores_changed=0, flipped=0)
    flipped = []
    for key, (output, score, passed) in after.cases.items():
        if key[0] == judge and key in before.cases:
            old_output, old_score, old_passed = before.cases[key]
            is_flip = None not in (passed, old_passed) and passed != old_passed
            counts.update(
                compared=1, outputs_changed=output != old_output, scores_changed=score != old_score, flipped=is_flip
            )
            flipped += [key[1]] * is_flip
    figures = {
        measure: [run.summary["judges"][judge].get(measure, {}).get("value") for run in (before, after)]
        for measure in ("mean", "pass_rate")
    }
    return {**figures, **{name: int(count) for name, count in counts.items()}, "flipped_ids": flipped[:_FLIPS_NAMED]}
