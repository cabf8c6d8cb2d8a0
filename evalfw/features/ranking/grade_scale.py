"""The scale that documents are graded on, and how a judge's score becomes a grade on it."""

import math
import re
from collections import Counter
from dataclasses import replace

from evalfw.core.errors import ConfigError
from evalfw.core.label_scale import LabelScale
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.store import JudgeInfo

_NUMBER = r"(-?\d+(?:\.\d+)?)"
_WRITTEN = re.compile(rf"{_NUMBER} to {_NUMBER}(?:, relevant from {_NUMBER})?")
_ENOUGH_TO_REACH_THE_TOP = 20
"""Among fewer grades above zero, the top of the scale may well be missing by chance."""


def scale_between(low: float, high: float, levels: dict[str, float] | None = None) -> LabelScale:
    """Any grade above the lowest is relevant."""
    return LabelScale(low, high, min(low + 1, high), levels or {})


def declared_scale(settings: RetrievalSettings) -> LabelScale | None:
    if (declared := settings.scale) is None:
        return None
    levels = {} if declared.keys() == {"min", "max"} else declared
    return scale_between(min(declared.values()), max(declared.values()), levels)


def scale_text(scale: LabelScale) -> str:
    return f"{scale.low:g} to {scale.high:g}, relevant from {scale.threshold:g}"


def parse_scale(text: str) -> LabelScale | None:
    """Reads what `scale_text` wrote."""
    if not (found := _WRITTEN.fullmatch(text.strip().casefold())) or float(found[1]) >= float(found[2]):
        return None
    scale = scale_between(float(found[1]), float(found[2]))
    return replace(scale, threshold=float(found[3])) if found[3] else scale


def seen_scale(grades: Counter[float]) -> LabelScale:
    """For a file that does not say. As in trec_eval, a grade is its own gain, whatever the lowest one is."""
    return scale_between(0, max(1, *grades))


def judges_scale_if_shared(grades: Counter[float], judge: JudgeInfo) -> LabelScale | None:
    """The judge's range, if these grades look as if they were given on it."""
    if not grades:
        return judge.as_label_scale
    is_within = judge.low <= max(0, min(grades)) and 1 < max(grades) <= judge.high
    above_zero = sum(count for grade, count in grades.items() if grade > 0)
    if is_within and (max(grades) == judge.high or above_zero < _ENOUGH_TO_REACH_THE_TOP):
        return scale_between(judge.low, judge.high)
    return None


def scale_beside_judge(grades: Counter[float], file: str, name: str, judge: JudgeInfo) -> LabelScale:
    """For a file that does not state its scale, and whose grades are to be mixed with a judge's."""
    if shared := judges_scale_if_shared(grades, judge):
        return shared
    if all(grade <= 0 or grade == 1 for grade in grades):
        return scale_between(0, 1)
    low, high = min(0, *grades), max(grades)
    raise ConfigError(
        f"The grades in {file} run from {min(grades):g} to {high:g}, and those of {name} from {judge.low:g} to "
        f"{judge.high:g}, so they may be on different scales. Say which the file's is, as in "
        f"retrieval.scale={{min:{max(0, low):g},max:{high:g}}}, and the judge's grades are converted to it."
    )


def with_min_grade(scale: LabelScale, settings: RetrievalSettings) -> LabelScale:
    return scale if settings.min_grade is None else replace(scale, threshold=settings.min_grade)


def as_grade(scale: LabelScale, share: float, *, passed: bool) -> float:
    """A verdict or a label on this scale. `share` is its place on its own, from 0 to 1."""
    if _is_yes_or_no(scale):
        return scale.high if passed else scale.low
    exact = round(scale.low + share * (scale.high - scale.low), 9)
    return math.floor(round(exact * 1000, 6)) / 1000  # Rounding up could carry it over the threshold.


def conversion_note(scale: LabelScale, name: str, judge: JudgeInfo) -> str | None:
    """None where the judge's scores are grades as they stand."""
    own = f"{name} scores from {judge.low:g} to {judge.high:g}"
    if _is_yes_or_no(scale):
        graded = f"the qrels' grades are {scale.low:g} or {scale.high:g}"
        return f"{own} and {graded}, so on their scale its pass is {scale.high:g} and its fail {scale.low:g}."
    if (scale.low, scale.high) != judge.bounds:
        return f"{own}, so its scores are converted in proportion to the qrels' scale, {scale_text(scale)}."
    return None


def _is_yes_or_no(scale: LabelScale) -> bool:
    return scale.high - scale.low == 1 and scale.threshold == scale.high
