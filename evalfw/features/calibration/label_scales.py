"""Finds out which scale a dataset's labels are on, and refuses to guess where that is in doubt."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from evalfw.core.errors import ConfigError
from evalfw.core.label_scale import LabelScale
from evalfw.core.settings import DatasetSettings
from evalfw.core.text import as_number

_ENOUGH_TO_DOUBT = 10
"""If so many labels all lie in the lower half of the judge's scale, they may be on a shorter one."""
_LABELS_SHOWN = 8
_HOW_TO_SAY = (
    "Say what they mean: dataset.label_scale=pass_fail, dataset.label_scale=judge, "
    "or a scale of their own, as in dataset.label_scale={min:0,max:3} dataset.label_threshold=2."
)


def find_scale(
    seen: Counter[Any], places: Mapping[Any, str], judges: LabelScale, settings: DatasetSettings
) -> LabelScale:
    """`seen` counts each label as it is written, and `places` has the first case with it."""
    if (scale := _declared(judges, settings)) is None:
        return _evident(seen, places, judges)
    for written in seen:
        if scale.value_of(written) is None:
            raise ConfigError(
                f"The case {places[written]} has the label {written!r}, which is not on dataset.label_scale."
            )
    return scale


def _declared(judges: LabelScale, settings: DatasetSettings) -> LabelScale | None:
    declared, written = settings.label_scale, settings.label_threshold
    if declared is None:
        return None
    if not isinstance(declared, dict):
        return judges if declared == "judge" else LabelScale()
    if len(set(declared.values())) < 2:
        raise ConfigError("dataset.label_scale needs two different values, as in {min:0,max:3} or {bad:0,good:1}.")
    low, high = min(declared.values()), max(declared.values())
    levels = {} if declared.keys() == {"min", "max"} else declared
    if written is None and len(levels) != 2:
        raise ConfigError("dataset.label_threshold is not set: give the lowest label that counts as a pass.")
    return with_threshold(LabelScale(low, high, high, levels), written)


def with_threshold(scale: LabelScale, written: str | None) -> LabelScale:
    if written is None:
        return scale
    if (threshold := scale.value_of(written)) is None or threshold == scale.low:
        raise ConfigError(
            f"dataset.label_threshold: {written} should be above {scale.low:g}, and at most {scale.high:g}."
        )
    return LabelScale(scale.low, scale.high, threshold, scale.levels)


def _evident(seen: Counter[Any], places: Mapping[Any, str], judges: LabelScale) -> LabelScale:
    """The judge's scale or passes and fails, whichever the labels plainly are."""
    pass_fail = LabelScale()
    examples = ", ".join(sorted(map(_shown, seen))[:_LABELS_SHOWN])
    off_scale = [each for each in seen if judges.value_of(each) is None]
    not_binary = [each for each in seen if pass_fail.value_of(each) is None]
    are_binary = not not_binary
    if "tie" in judges.levels and off_scale:
        raise ConfigError(
            f"The case {places[off_scale[0]]} has the label {_shown(off_scale[0])}, but a pair's is A, B or tie. "
            "For others, give each one's share of a win for A, as in dataset.label_scale={1:1,2:0}."
        )
    if off_scale and not_binary:
        odd = min(off_scale, not_binary, key=lambda labels: sum(seen[each] for each in labels))[0]
        raise ConfigError(
            f"The case {places[odd]} has the label {_shown(odd)}, so the labels ({examples}) are neither passes and "
            f"fails nor on the judge's scale, {judges.low:g} to {judges.high:g}. {_HOW_TO_SAY}"
        )
    if off_scale or (are_binary and (judges.low, judges.high) == (0, 1) and len(judges.levels) != 2):
        return pass_fail
    numbers = [number for each in seen if (number := as_number(each)) is not None]
    stays_low = bool(numbers) and max(numbers) <= (judges.low + judges.high) / 2 and seen.total() >= _ENOUGH_TO_DOUBT
    if stays_low or (numbers and are_binary and judges.high != 1):
        raise ConfigError(
            f"The labels ({examples}) could be low scores on the judge's scale, {judges.low:g} to {judges.high:g}, "
            f"or be on a shorter one. {_HOW_TO_SAY}"
        )
    return judges


def _shown(written: Any) -> str:
    return f"{written:g}" if isinstance(written, float) else repr(written)
