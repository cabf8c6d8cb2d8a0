"""Works out what it takes to read a judge's scores: its identity, its calibration, and the scale of its labels."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalfw.calibration.file import ENDING, find_calibration
from evalfw.config.files import ConfFolders
from evalfw.config.job import Job, Plan
from evalfw.core.label_scale import LabelScale, find_scale, with_threshold
from evalfw.core.records import Case
from evalfw.core.settings import JudgeSettings
from evalfw.core.text import digest
from evalfw.labels.source import written_labels
from evalfw.running.workshop import Built
from evalfw.store import Grading, Store, StoredDataset

DEMO_LABELS = "demo:labelled_answers.csv"
# How scores are got or read, and not what they are.
_NOT_IDENTITY = {"threshold", "band", "asks_both", "timeout_s", "model", "params", "members"}


def bare_grading(settings: JudgeSettings, judge: Built) -> Grading:
    """What the judge itself says."""
    piece = judge.piece
    models = [scheduler.settings for scheduler in judge.schedulers]
    asked = [(model.label, sorted(model.params.items())) for model in models]
    return Grading(
        low=piece.bounds[0],
        high=piece.bounds[1],
        threshold=piece.threshold,
        model=", ".join(model.label for model in models) or None,
        kind=settings.type,
        fingerprint=digest([_identity(settings), asked, _versions(judge)])[:16],
        needs=sorted(piece.needs),
        levels={str(level): value for level, value in getattr(piece, "levels", {}).items()},
        band=getattr(piece, "band", None),
    )


def grading_of(name: str, judge: Built, plan: Plan, dataset: StoredDataset, store: Store) -> Grading:
    job = plan.job
    grading = bare_grading(job.judge[name], judge)
    files = _calibration_files(name, plan.conf, store.folder)
    calibration = find_calibration(files, grading)
    # A fitted threshold moves where the judge passes, and not where people do.
    people_pass_at = calibration.people_pass_at if calibration else None
    grading = replace(grading, calibration=calibration, people_pass_at=people_pass_at)
    if job.dataset.label_scale in (None, "judge"):
        stated = with_threshold(grading.as_label_scale, job.dataset.label_threshold)
        grading = replace(grading, people_pass_at=stated.threshold)
    if uses_labels(job):
        cases = (case for _, case in store.cases(dataset))
        grading = replace(grading, label_scale=_label_scale(name, grading, cases, job))
    is_kept = job.mode == "calibrate" and dataset.name != DEMO_LABELS
    return replace(grading, calibration_file=str(files[0])) if is_kept else grading


def uses_labels(job: Job) -> bool:
    """Those in the dataset's columns, which any other run only copies into its results."""
    return job.mode != "run" or job.dataset.labels == "random"


def _identity(settings: JudgeSettings) -> Any:
    """Without defaults, so that a new setting in a later evalfw voids nothing."""
    own = settings.model_dump(mode="json", exclude=_NOT_IDENTITY, exclude_defaults=True)
    deciding = ("band", "threshold") if own.get("combine") == "vote" else ("band",)
    return [
        own,
        [(_identity(each), [getattr(each, key, None) for key in deciding]) for each in settings.inner.values()],
    ]


def _versions(judge: Built) -> list[Any]:
    return [judge.version, *(_versions(used) for used in judge.uses if used.key != "model")]


def _calibration_files(name: str, conf: ConfFolders, store: Path) -> list[Path]:
    """Where to look, starting with where to write: beside the user's own file, in their `conf`, or in the store."""
    ours = conf.not_the_users
    own = [file.parent for file in conf.options("judge").values() if file.stem == name]
    folders = [*own, *(folder / "judge" for folder in conf.folders)]
    users = [folder for folder in folders if not any(map(folder.is_relative_to, ours))]
    others = [folder for folder in folders if folder not in users]
    return [_near(folder) / f"{name}{ENDING}" for folder in [*users, store / "calibrations", *others]]


def _near(folder: Path) -> Path:
    return Path(os.path.relpath(folder)) if folder.is_relative_to(Path.cwd()) else folder


def _label_scale(name: str, grading: Grading, cases: Iterable[Case], job: Job) -> LabelScale | None:
    seen: Counter[Any] = Counter()
    places: dict[Any, str] = {}
    for case in cases:
        for written in written_labels(case, name):
            if written is not None:
                seen[written] += 1
                places.setdefault(written, case.id)
    return find_scale(seen, places, grading.as_label_scale, job.dataset) if seen else None
