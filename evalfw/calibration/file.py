"""The file beside a judge's that holds its calibrations, one for each rubric, model and threshold that was tried."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from pydantic_core import to_json

from evalfw.core.errors import ConfigError, Outage
from evalfw.core.files import write_atomically
from evalfw.store import Calibration, Grading, Run, from_stored

ENDING = ".calibration.json"
_FORMAT = 1
_MOST_KEPT = 40


@dataclass
class _Content:
    format: int
    calibrations: list[Calibration]


def find_calibration(files: Iterable[Path], grading: Grading) -> Calibration | None:
    """What holds for this judge as it is set now. A fitted threshold has only its cross-validated figures."""
    return next((each for file in files for each in _read(file) if _setting(each) == _setting(grading)), None)


def save_calibration(file: Path, run: Run, grading: Grading, agreement: dict[str, Any], keys: Iterable[str]) -> bool:
    """`keys` are those of the labelled outputs. False if the file has a firmer result, which then stays."""
    kept = {_setting(each): each for each in _read(file)}
    figures: dict[str, Any] = {name: agreement.get(name) for name in ("conclusion", "labels", "kappa", "accuracy")}
    measured = Calibration(
        fingerprint=grading.fingerprint,
        model=grading.model,
        threshold=grading.threshold,
        band=grading.band,
        people_pass_at=grading.as_label_scale.threshold,
        run=run.id,
        dataset=PurePath(run.dataset.name).name,
        threshold_fitted_on=grading.calibration.threshold_fitted_on if grading.calibration else "",
        is_lopsided=agreement.get("is_lopsided", False),
        **figures,
    )
    earlier = kept.get(_setting(measured))
    if earlier and measured.conclusion == "too few labels" and measured.labels < earlier.labels:
        return False
    new, fitted = [measured], agreement.get("fitted", {})
    changes = {name: fitted[name] for name in fitted.keys() & {"threshold", "band", "conclusion", "kappa", "accuracy"}}
    suggested = replace(measured, **changes, threshold_fitted_on=" ".join(sorted(set(keys))))
    # A threshold that was chosen, and then measured, is not made a fitted one by the labels' agreeing with it.
    if (other := ({**kept, _setting(measured): measured}).get(_setting(suggested))) is None or (
        other is not measured and other.threshold_fitted_on
    ):
        new.append(suggested)
    calibrations = [*new, *(each for setting, each in kept.items() if setting not in map(_setting, new))]
    try:
        write_atomically(file, to_json(_Content(_FORMAT, calibrations[:_MOST_KEPT]), indent=2) + b"\n")
    except OSError as error:
        raise Outage(f"Cannot write {file}: {error.strerror}.") from None
    return True


def _setting(of: Calibration | Grading) -> tuple[Any, ...]:
    return of.fingerprint, of.threshold, of.band


def _read(file: Path) -> list[Calibration]:
    if not file.is_file():
        return []
    try:
        content = from_stored(_Content, file.read_text(encoding="utf-8-sig"))
    except OSError, ValueError:
        raise ConfigError(f"{file} is not as `evalfw calibrate` wrote it. Restore it, or delete it.") from None
    if content.format > _FORMAT:
        raise ConfigError(f"{file} is from a newer evalfw. Upgrade to read it.")
    return content.calibrations
