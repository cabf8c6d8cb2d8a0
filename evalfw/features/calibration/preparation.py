"""Finds each judge's calibration and the scale of its labels, and picks the cases that a calibration takes."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evalfw.config.files import ConfFolders
from evalfw.config.spec import JobSpec
from evalfw.core.errors import ConfigError, suggest
from evalfw.core.job import Job
from evalfw.core.label_scale import LabelScale
from evalfw.core.records import Case, Output
from evalfw.core.text import is_blank
from evalfw.engine.hooks import DatasetReading, OutputFilter, Preparation
from evalfw.features.calibration.dataset import LabelledDataset
from evalfw.features.calibration.familiar import Familiar
from evalfw.features.calibration.file import ENDING, find_calibration
from evalfw.features.calibration.given import GivenLabels
from evalfw.features.calibration.items import content_key
from evalfw.features.calibration.label_scales import find_scale, with_threshold
from evalfw.features.calibration.labels import written_labels
from evalfw.features.calibration.qrels import has_peoples_grades, is_against_qrels, label_scale_of_qrels, peoples_grade
from evalfw.pieces.datasets.results import recorded_output
from evalfw.pieces.judges.rubric_settings import RubricSettings
from evalfw.store import JudgeInfo, Run, Store
from evalfw.store.labels import LabelStore

_DEMO_LABELS = "demo:labelled_answers.csv"


@dataclass(frozen=True)
class LabelPreparation(Preparation):
    always_reads_columns: bool = False
    """Otherwise the dataset's labels are only copied into the results, unless they are declared to be random."""
    may_share_a_column: bool = False
    """Whether one column of labels may serve several judges."""

    def selection_key(self, job: Job) -> object:
        return list(job.judge) if self._reads_columns(job) else None

    def select(self, cases: Iterable[Case], reading: DatasetReading) -> Iterable[Case]:
        if self._reads_columns(reading.job):
            self._check_columns(reading)
        return cases

    def set_up(self, run: Run, spec: JobSpec, store: Store) -> None:
        job = spec.job
        for name, info in run.judges.items():
            if calibration := find_calibration(_calibration_files(name, spec.conf, store.folder), info):
                # A fitted threshold moves where the judge passes, and not where people do.
                info = replace(info, calibration=calibration, people_pass_at=calibration.people_pass_at)
            if isinstance(settings := job.judge[name], RubricSettings) and settings.label_threshold is not None:
                info = replace(info, people_pass_at=settings.label_threshold)
            if job.dataset.label_scale in (None, "judge"):
                stated = with_threshold(info.as_label_scale, job.dataset.label_threshold)
                info = replace(info, people_pass_at=stated.threshold)
            if self._reads_columns(job) and not is_against_qrels(run):
                cases = (case for tries in store.tries(run.dataset) for case in tries)
                info = replace(info, label_scale=_label_scale(name, info, cases, job))
            run.judges[name] = info
        if run.dataset.name == _DEMO_LABELS:
            run.notes.append("The demo's rows are model-labelled, so its calibration proves nothing, and is not kept.")

    def _reads_columns(self, job: Job) -> bool:
        return self.always_reads_columns or job.dataset.labels == "random"

    def _check_columns(self, reading: DatasetReading) -> None:
        job, table, columns = reading.job, reading.table, reading.columns
        for role in columns:
            name = role.partition(" ")[0].removeprefix("label.")
            if role.startswith("label.") and name not in job.judge:
                raise ConfigError(
                    f"dataset.columns.{role}: this run has no judge named {name!r}. {suggest(name, job.judge)}"
                )
        if "label" in columns and len(job.judge) > 1 and not self.may_share_a_column:
            first, *_ = job.judge
            raise ConfigError(
                f"{table.name}: its {columns['label']} column cannot be about each of several judges. "
                f"Give each its own, as in dataset.columns.label.{first}=COLUMN. "
                "To compare several judges on one column, use -m judge=a,b."
            )
        if job.dataset.labels and not any(role.startswith("label") for role in columns):
            raise ConfigError(
                f"dataset.labels is set, but {table.name} has no label column. Name it with dataset.columns.label."
            )


@dataclass(frozen=True)
class LabelledCases(Preparation):
    """Takes only the cases that can test a judge, and says where each judge's calibration goes."""

    asks_about_familiar: bool = False
    """Whether a judge is asked about the outputs that it has met before."""

    def select(self, cases: Iterable[Case], reading: DatasetReading) -> Iterator[Case]:
        return self._graded(cases, reading) if reading.job.dataset.qrels else self._labelled(cases, reading)

    def _graded(self, cases: Iterable[Case], reading: DatasetReading) -> Iterator[Case]:
        kept = 0
        for case in cases:
            if has_peoples_grades(case):
                kept += 1
                yield case
            else:
                reading.counts["left out with no grade by a person:"] += 1
        if not kept:
            raise ConfigError(
                f"{reading.job.dataset.qrels} has only a judge's grades for these queries, which cannot test a judge. "
                "Label some hits with `evalfw label RUN`."
            )

    def _labelled(self, cases: Iterable[Case], reading: DatasetReading) -> Iterator[Case]:
        job, table, label_store = reading.job, reading.table, LabelStore(reading.store_folder)
        labelled_for = job.dataset.judge if isinstance(job.dataset, LabelledDataset.Settings) else None
        given = {name: GivenLabels(label_store.by_key(labelled_for or name), reading.needs) for name in job.judge}
        lacking = set(job.judge)
        for case in cases:
            output = recorded_output(case)
            key = content_key(case, output, reading.needs)
            has_label = {
                name
                for name in job.judge
                if given[name].of(case, output, key) or not is_blank(written_labels(case, name))
            }
            if not has_label:
                reading.counts["left out with no label:"] += 1
            else:
                lacking -= has_label
                yield case
        if lacking:
            raise ConfigError(
                f"{table.name} has no label for {', '.join(sorted(lacking))}. Its columns are: "
                f"{', '.join(table.columns)}. Name one with dataset.columns.label=COLUMN, or use `evalfw label`."
            )

    def set_up(self, run: Run, spec: JobSpec, store: Store) -> None:
        if run.dataset.name != _DEMO_LABELS:
            for name, info in run.judges.items():
                file, *_ = _calibration_files(name, spec.conf, store.folder)
                run.judges[name] = replace(info, calibration_file=str(file))
        if is_against_qrels(run):
            for name, info in run.judges.items():
                scale = label_scale_of_qrels(run, info)
                run.judges[name] = replace(info, label_scale=scale, is_partial=True)
                run.notes.append(
                    f"The labels are people's grades in {run.settings.dataset.qrels}, of the hits that were found. "
                    f"For {name}, a grade of {scale.threshold or 1:g} or more is a pass; retrieval.min_grade sets that."
                )

    def output_filter(self, run: Run, judge: str, store: Store) -> OutputFilter | None:
        needs_grade = is_against_qrels(run)
        familiar = None if self.asks_about_familiar else Familiar(run, judge, store)

        def is_asked_about(case: Case, output: Output) -> bool:
            if needs_grade and peoples_grade(case, output) is None:
                return False
            return familiar is None or familiar.is_new(case, output)

        return is_asked_about


def _calibration_files(name: str, conf: ConfFolders, store: Path) -> list[Path]:
    """Where to look, starting with where to write: beside the user's own file, in their `conf`, or in the store."""
    own = [file.parent for file in conf.options("judge").values() if file.stem == name]
    folders = [*own, *(folder / "judge" for folder in conf.folders)]
    users = [folder for folder in folders if not any(map(folder.is_relative_to, conf.not_the_users))]
    others = [folder for folder in folders if folder not in users]
    return [_near(folder) / f"{name}{ENDING}" for folder in [*users, store / "calibrations", *others]]


def _near(folder: Path) -> Path:
    return Path(os.path.relpath(folder)) if folder.is_relative_to(Path.cwd()) else folder


def _label_scale(name: str, info: JudgeInfo, cases: Iterable[Case], job: Job) -> LabelScale | None:
    seen: Counter[Any] = Counter()
    places: dict[Any, str] = {}
    for case in cases:
        for written in written_labels(case, name):
            if written is not None:
                seen[written] += 1
                places.setdefault(written, case.id)
    return find_scale(seen, places, info.as_label_scale, job.dataset) if seen else None
