"""The cases of a run that were not compared with its baseline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalfw.features.comparison.pairing import Pairing
from evalfw.features.comparison.unscored import Unscored
from evalfw.features.ranking.metrics import grader_in_words, grader_name
from evalfw.results.blocks import plural
from evalfw.results.metrics import Metric
from evalfw.results.sections import Json, present
from evalfw.results.stopping import random_order
from evalfw.store import Run, Store


class LeftOut(NamedTuple):
    new: int
    """The cases that the baseline lacks."""
    unscored: dict[str, int]
    """By judge, the cases that its errors left with no score in the baseline."""
    not_applicable: dict[str, int]
    """By judge, the cases in which it had nothing to decide, on either side."""

    @classmethod
    def of(cls, pairing: Pairing, tested: Sequence[Metric], run: Run, store: Store) -> LeftOut:
        skipped = set(random_order(run, store)[run.settled.judged :]) if run.settled else set()
        unscored: dict[str, set[int]] = {}
        unpaired: dict[str, set[int]] = {}
        for metric in tested:
            unscored.setdefault(metric.judge, set()).update(Unscored.of(pairing, metric).rows)
            rows = (row for row, pair in enumerate(pairing.pairs(metric)) if pair is None)
            unpaired.setdefault(metric.judge, set()).update(row for row in rows if pairing.in_b[row] not in skipped)
        not_applicable = {judge: rows - unscored[judge] for judge, rows in unpaired.items()}
        return cls(len(pairing.only_b), _counts(unscored), _counts(not_applicable))

    def json(self) -> Json:
        return present(
            new=self.new or None,
            unscored={grader_name(judge): count for judge, count in self.unscored.items()} or None,
            not_applicable={grader_name(judge): count for judge, count in self.not_applicable.items()} or None,
        )

    def sentences(self) -> Iterator[str]:
        if self.new:
            yield f"The comparison leaves out {plural(self.new, 'case')} that the baseline lacks."
        for judge, count in self.unscored.items():
            yield (
                f"The comparison leaves out {plural(count, 'case')} for which the baseline has no score from "
                f"{grader_in_words(judge)}, as after a judge error."
            )
        for judge, count in self.not_applicable.items():
            yield (
                f"The comparison leaves out {plural(count, 'case')} in which {grader_in_words(judge)} had nothing "
                "to decide, in this run or in the baseline."
            )


def _counts(rows_by_judge: dict[str, set[int]]) -> dict[str, int]:
    return {judge: len(rows) for judge, rows in rows_by_judge.items() if rows}
