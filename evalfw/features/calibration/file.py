"""The file beside a judge's that holds its calibrations, one for each rubric, model and threshold that was tried."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from pydantic_core import to_json

from evalfw.core.errors import Outage
from evalfw.core.files import explaining_write, write_atomically
from evalfw.features.calibration.agreement import Agreement, Fitted
from evalfw.store import Calibration, JudgeInfo, Run, from_stored
from evalfw.store.documents import Document, read_document

ENDING = ".calibration.json"
_FORMAT = 1
_MOST_KEPT = 40


@dataclass
class _Content(Document):
    calibrations: list[Calibration]


def find_calibration(files: Iterable[Path], info: JudgeInfo) -> Calibration | None:
    """What holds for this judge as it is set now. A fitted threshold has only its cross-validated figures."""
    return next((each for file in files for each in _read(file) if _setting(each) == _setting(info)), None)


def save_calibration(file: Path, run: Run, agreement: Agreement, keys: Collection[str]) -> bool:
    """`keys` are those of the labelled outputs. False if the file has a firmer result, which then stays."""
    info = run.judges[agreement.judge]
    measured = replace(
        calibration_of(info, run, agreement),
        threshold_fitted_on=info.calibration.threshold_fitted_on if info.calibration else "",
        optimism=agreement.optimism,
        chosen_on=_spaced(keys) if agreement.optimism else "",
    )
    return add_calibration(file, measured, agreement.fitted and _as_fitted(measured, agreement.fitted, keys))


def calibration_of(info: JudgeInfo, run: Run, agreement: Agreement) -> Calibration:
    return Calibration(
        fingerprint=info.fingerprint,
        model=info.model,
        threshold=info.threshold,
        band=info.band,
        people_pass_at=info.as_label_scale.threshold,
        run=run.id,
        dataset=PurePath(run.dataset.name).name,
        conclusion=agreement.conclusion.conclusion,
        labels=agreement.labels,
        kappa=agreement.kappa,
        accuracy=agreement.accuracy,
        is_lopsided=bool(agreement.conclusion.is_lopsided),
    )


def _spaced(keys: Iterable[str]) -> str:
    return " ".join(sorted(set(keys)))


def add_calibration(file: Path, measured: Calibration, suggested: Calibration | None = None) -> bool:
    """`suggested` is the same judge with a fitted threshold or band."""
    kept = {_setting(each): each for each in _read(file)}
    earlier = kept.get(_setting(measured))
    if earlier and measured.conclusion == "too few labels" and measured.labels < earlier.labels:
        return False
    new = [measured]
    if suggested:
        # A threshold that was chosen, and then measured, is not made a fitted one by the labels' agreeing with it.
        other = kept.get(_setting(suggested))
        if _setting(suggested) != _setting(measured) and (other is None or other.threshold_fitted_on):
            new.append(suggested)
    calibrations = [*new, *(each for setting, each in kept.items() if setting not in map(_setting, new))]
    with explaining_write(file, Outage):
        write_atomically(file, to_json(_Content(_FORMAT, calibrations[:_MOST_KEPT]), indent=2) + b"\n")
    return True


def _as_fitted(measured: Calibration, fitted: Fitted, keys: Iterable[str]) -> Calibration:
    return replace(
        measured,
        threshold=measured.threshold if fitted.threshold is None else fitted.threshold,
        band=fitted.band,
        conclusion=fitted.conclusion.conclusion,
        kappa=fitted.figures.kappa,
        accuracy=fitted.figures.accuracy,
        threshold_fitted_on=_spaced(keys),
    )


def _setting(of: Calibration | JudgeInfo) -> tuple[Any, ...]:
    return of.fingerprint, of.threshold, of.band


def _read(file: Path) -> list[Calibration]:
    if not file.is_file():
        return []
    complaint = f"{file} is not as `evalfw calibrate` wrote it. Restore it, or delete it."
    return read_document(
        partial(from_stored, _Content), file, newest_format=_FORMAT, if_unreadable=complaint
    ).calibrations
