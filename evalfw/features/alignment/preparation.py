"""Refuses an alignment that could not work, before anything is spent."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from evalfw.config.spec import JobSpec, SweepSpec
from evalfw.core.errors import ConfigError
from evalfw.core.records import Judgment, Status
from evalfw.engine.hooks import Preparation
from evalfw.engine.resources import JudgeContext
from evalfw.features.alignment.judge_file import inherited_settings
from evalfw.features.alignment.parts import Labelled, shortage, split
from evalfw.features.calibration.items import Item
from evalfw.features.calibration.labels import LabelSource
from evalfw.features.calibration.qrels import is_against_qrels, label_of_grade
from evalfw.pieces.datasets.results import recorded_output
from evalfw.pieces.judges.rubric_settings import RubricSettings
from evalfw.store import Run, Store
from evalfw.store.alignment import Alignment


class AlignPreparation(Preparation):
    def check_sweep(self, sweep: SweepSpec) -> None:
        if sweep.is_sweep:
            raise ConfigError("`evalfw align` takes one judge on one model. Choose those with `evalfw calibrate -m`.")

    def check_job(self, spec: JobSpec, judges: Mapping[str, JudgeContext]) -> None:
        (name, settings), *others = spec.job.judge.items()
        if others:
            raise ConfigError(f"`evalfw align` takes one judge at a time, as in judge={name}.")
        if not isinstance(settings, RubricSettings):
            raise ConfigError(
                f"`evalfw align` revises a rubric with a scale, and {name} is a {settings.type} judge. "
                "`evalfw calibrate` fits the threshold of any judge."
            )

    def set_up(self, run: Run, spec: JobSpec, store: Store) -> None:
        [(name, info)] = run.judges.items()
        if info.calibration_file is None:
            raise ConfigError("Give the labelled outputs to learn from, as in dataset.path=data/labelled.csv.")
        outputs = list(_graded_hits(run, store) if is_against_qrels(run) else _labelled(run, name, store))
        if problem := shortage(outputs, split(run, outputs)):
            raise ConfigError(problem)
        folder = Path(info.calibration_file).parent
        if folder.is_relative_to(store.folder):  # No judge is looked for there.
            folder = Path("conf/judge")
        run.alignment = Alignment(str(folder), inherited_settings(name, run.config["judge"][name], spec.conf))


def _labelled(run: Run, judge: str, store: Store) -> Iterator[Labelled]:
    source = LabelSource(run, judge, store.folder)
    unasked = Judgment(judge, Status.SKIPPED)
    for case in (case for tries in store.tries(run.dataset) for case in tries):
        item = Item(case, recorded_output(case), unasked, source.info.needs)
        if (opinions := source.opinions(item, item.key)) and not opinions.is_split:
            yield Labelled(item.key, case, bool(opinions.passing))


def _graded_hits(run: Run, store: Store) -> Iterator[Labelled]:
    """The most that there can be, as the search has yet to find them."""
    [info] = run.judges.values()
    assert info.label_scale
    for _, case in store.cases(run.dataset):
        for document, grade in (case.qrels or {}).items():
            label = label_of_grade(grade, info.label_scale)
            yield Labelled(f"{case.id} {document}", case, bool(label and label.passed))
