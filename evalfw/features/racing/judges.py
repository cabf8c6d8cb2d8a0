"""A race of judges, on their kappa against people's labels.

Kappa is no mean. Each labelled output is given its share of it, to first order, and the race is on those shares.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalfw.features.calibration.columns import AgreementColumns
from evalfw.features.calibration.conclusion import FEWEST_OF_A_KIND
from evalfw.features.calibration.familiar import Familiar
from evalfw.features.calibration.labels import LabelSource
from evalfw.features.calibration.scores import LabelledScores
from evalfw.stats.agreement import kappa_shares
from evalfw.stats.racing import Merits
from evalfw.stats.resampling import Array
from evalfw.store import Record, Run, Store

_KINDS = 3
"""A fail, a tie and a pass, or for a pair its three outcomes."""


class _Outputs(NamedTuple):
    """The labelled outputs of one job."""

    cases: Array
    verdicts: Array
    labels: Array

    def among(self, cases: Array) -> _Outputs:
        return _Outputs(*(column[cases[self.cases]] for column in self))


class BestJudge:
    """As in a full calibration, an error and an output that the rubric quotes count as disagreements."""

    name = "people", "kappa"

    def __init__(self, runs: Sequence[Run], store: Store) -> None:
        self._scores = [
            LabelledScores(run, LabelSource(run, judge, store.folder), Familiar(run, judge, store))
            for run in runs
            for judge in run.judges
        ]
        self._cases = [0] * len(runs)

    def add(self, job: int, repeats: list[Record]) -> None:
        for record in repeats:
            self._scores[job].add(record, self._cases[job])
        self._cases[job] += 1

    def merits(self, jobs: Sequence[int]) -> Merits | None:
        size = self._cases[jobs[0]]
        outputs = [self._outputs(job) for job in jobs]
        counts = np.array([np.bincount(each.cases, minlength=size) for each in outputs])
        # A case counts only if every job has as many labelled outputs for it.
        is_shared = (counts == counts[0]).all(axis=0)
        outputs = [each.among(is_shared) for each in outputs]
        counts = np.where(is_shared, counts[0], 0)
        labels = [np.bincount(each.cases, each.labels, size) for each in outputs]
        of_each_kind = np.bincount(outputs[0].labels, minlength=_KINDS)
        do_labels_differ = np.ptp(labels, axis=0).any()
        if do_labels_differ or of_each_kind.sum() - of_each_kind.max() < FEWEST_OF_A_KIND:
            return None

        tables = np.array([kappa_shares(each.verdicts, each.labels, _KINDS) for each in outputs])
        possible = tables if self._scores[0].info.is_pairwise else tables[:, ::2, ::2]  # Only a pair can tie.
        low, span = possible.min(), np.ptp(possible)
        totals = [
            np.bincount(each.cases, (table[each.verdicts, each.labels] - low) / span, size)
            for each, table in zip(outputs, tables, strict=True)
        ]
        return Merits(np.array(totals) / np.maximum(counts, 1), counts / counts.max(), unit=1 / span)

    def _outputs(self, job: int) -> _Outputs:
        scores = self._scores[job]
        columns = AgreementColumns(scores.info, scores.of_new_outputs(), scores.forfeited)
        entries = [*columns.entries, *(columns.forfeited.entries if columns.forfeited else ())]
        verdicts, truths, _ = columns.with_forfeited(columns.verdicts)
        cases = np.array([entry.cluster for entry in entries], int)
        # Doubling turns 0, a half and 1 into the numbers of the kinds.
        return _Outputs(cases, (2 * verdicts).astype(int), (2 * truths).astype(int))
