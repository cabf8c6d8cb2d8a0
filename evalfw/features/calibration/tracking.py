"""Tells trackers, for each output, whether the judge agreed with people."""

from collections.abc import Iterator

from evalfw.core.protocols import Score
from evalfw.core.records import Step
from evalfw.features.calibration.items import items_of
from evalfw.features.calibration.labels import LabelSource
from evalfw.store import Record, Run, Store


class AgreementScores:
    def __init__(self, run: Run, store: Store) -> None:
        self._sources = {f"{judge}_agrees": LabelSource(run, judge, store.folder) for judge in run.judges}
        self.names = list(self._sources)

    def scores(self, record: Record) -> Iterator[Score]:
        for name, source in self._sources.items():
            for item in items_of(record, source.judge, source.info):
                score, opinions = item.judgment.score, source.opinions(item, item.key)
                agrees = None if score is None or opinions is None else opinions.agree_with(score, source.info)
                error = "There is no verdict, or no label that most people gave." if agrees is None else None
                step = Step(name, "chain", item.judgment.ended, item.judgment.ended, output=agrees, error=error)
                value = None if agrees is None else float(agrees)
                yield Score(name, value, value, agrees, None, step)
