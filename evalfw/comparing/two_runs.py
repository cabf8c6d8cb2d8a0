"""All that `evalfw compare` finds."""

from collections.abc import Callable
from typing import NamedTuple

from evalfw.comparing.changes import differing
from evalfw.comparing.comparison import Pairing, conclusions
from evalfw.comparing.scorecard import Scorecard
from evalfw.core.errors import ConfigError
from evalfw.core.records import Summary
from evalfw.measuring.lines import Line
from evalfw.measuring.measures import Measure

_FLIPS_SHOWN = 50
_SLICED_BY = ("pass_rate", "ndcg@", "sdcg@")


class Side(NamedTuple):
    card: Scorecard
    line: Callable[[int, str], Line] | None
    """The result of the case at a position for a judge. A baseline file has none."""


def compare(a: Side, b: Side) -> Summary:
    pairing = Pairing(a.card, b.card)
    if not (found := pairing.differences()):
        raise ConfigError(_why_nothing(pairing))
    counts = {"paired": pairing.ids, "only_a": pairing.only_a, "only_b": pairing.only_b, "changed": pairing.changed}
    sliced = [
        ({"slice": column, "value": name}, compared)
        for column, name, rows in pairing.cases.slices()
        for measure in pairing.measures
        if measure.name.startswith(_SLICED_BY) and (compared := pairing.compare(measure, rows))
    ]
    return {
        "a": a.card.run,
        "b": b.card.run,
        "cases": {name: len(ids) for name, ids in counts.items()},
        "weighted_by": b.card.config["dataset"]["columns"]["weight"],
        "not_compared": pairing.not_compared,
        "measures": conclusions(found),
        "slices": [
            about | each for (about, _), each in zip(sliced, conclusions([each for _, each in sliced]), strict=True)
        ],
        "flips": {each.judge: _flips(pairing, each, a, b) for each in pairing.measures if each.name == "pass_rate"},
        "config": differing(a.card.config, b.card.config),
    }


def _flips(pairing: Pairing, measure: Measure, a: Side, b: Side) -> Summary:
    changes = {name: pair[1] - pair[0] for name, pair in zip(pairing.ids, pairing.values(measure), strict=True) if pair}
    failing, passing = ([name for name, change in changes.items() if sign * change > 0] for sign in (-1, 1))
    shown: list[Summary] = [
        {"id": name, "now_passes": changes[name] > 0} for name in [*failing[:_FLIPS_SHOWN], *passing[:_FLIPS_SHOWN]]
    ]
    for key, (card, line_at) in (("a", a), ("b", b)):
        positions = {name: position for position, name in enumerate(card.cases)}
        for flip in shown:
            if line_at:
                line = line_at(positions[flip["id"]], measure.judge)
                reason = line["reasoning"] or line.get("error")
                flip |= {
                    "input": line["input"],
                    key: {"output": line["output"], "score": line["score"], "reasoning": reason},
                }
    return {"now_fail": len(failing), "now_pass": len(passing), "cases": shown}


def _why_nothing(pairing: Pairing) -> str:
    if not pairing.measures:
        reasons = "; ".join(f"{judge or 'the qrels'}: {reason}" for judge, reason in pairing.not_compared.items())
        return (
            f"These runs' scores are not of one kind ({reasons or 'they have no judge'}). "
            f"Put both to one judge with `evalfw rejudge {pairing.a.run} judge=NAME model=NAME`."
        )
    return (
        f"These runs have no scored case in common: {len(pairing.only_a):,} are only in the first, "
        f"{len(pairing.only_b):,} only in the second, and {len(pairing.changed):,} have the same id "
        "but another input, reference, context or qrels."
    )
