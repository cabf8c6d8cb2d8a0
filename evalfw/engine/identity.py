"""Describes a judge: its scale, and a fingerprint of all that its scores depend on."""

from collections.abc import Mapping
from typing import Any

from evalfw.core.settings import JudgeSettings
from evalfw.core.text import digest
from evalfw.engine.resources import JudgeContext, PieceContext
from evalfw.store import JudgeInfo

# Left out of a judge's own settings: they do not change its scores or, as models and members, are added separately.
_NOT_IDENTITY = {"threshold", "band", "asks_both", "timeout_s", "model", "params", "members"}
_ABOUT_LABELS = {"label_threshold", "learned_from"}


def rubric_of(config: Mapping[str, Any]) -> str:
    """A hash of what a judge's config asks and on which scale, whichever model answers and however it is called."""
    own = {key: value for key, value in sorted(config.items()) if key not in _NOT_IDENTITY | _ABOUT_LABELS}
    return digest([own, [rubric_of(member) for member in config.get("members", {}).values()]])


def describe_judge(settings: JudgeSettings, judge: JudgeContext) -> JudgeInfo:
    models = [scheduler.settings for scheduler in judge.schedulers]
    asked = [(model.label, sorted(model.params.items())) for model in models]
    low, high = judge.piece.bounds
    return JudgeInfo(
        low=low,
        high=high,
        threshold=judge.piece.threshold,
        model=", ".join(model.label for model in models) or None,
        kind=settings.type,
        fingerprint=digest([_identity(settings), asked, _versions(judge)])[:16],
        needs=sorted(judge.piece.needs),
        reads=sorted(judge.traits.reads),
        levels={str(level): value for level, value in judge.traits.levels.items()},
        band=judge.traits.band,
        lets_app_abstain=_lets_app_abstain(judge),
    )


def _lets_app_abstain(judge: JudgeContext) -> bool:
    return judge.traits.lets_app_abstain or any(map(_lets_app_abstain, judge.members))


def _identity(settings: JudgeSettings) -> Any:
    """Without defaults, so that a new setting in a later evalfw voids nothing."""
    own = settings.model_dump(mode="json", exclude=_NOT_IDENTITY | _ABOUT_LABELS, exclude_defaults=True)
    deciding = ("band", "threshold") if own.get("combine") == "vote" else ("band",)
    members = [(_identity(each), [dict(each).get(key) for key in deciding]) for each in settings.inner.values()]
    return [own, members]


def _versions(context: PieceContext[Any]) -> list[Any]:
    own = context.traits.version if isinstance(context, JudgeContext) else None
    return [own, *(_versions(used) for used in context.uses if used.key != "model" and used is not context.runs_model)]
