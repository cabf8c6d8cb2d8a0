"""Calls a target for one case. Whatever it does or gives, only that case is affected."""

import asyncio
import time
import traceback
from contextlib import suppress

from pydantic_core import to_json

from evalfw.core.errors import Outage, describe
from evalfw.core.isolation import WAITING, TimeIsUp, Waiting, is_interruption
from evalfw.core.judging import copy_of_case
from evalfw.core.masking import redact
from evalfw.core.records import Case, Output, Step, Trial
from evalfw.core.text import as_text
from evalfw.core.values import json_value, opaque_kind
from evalfw.engine.resources import TargetContext
from evalfw.pieces.datasets.results import ERROR_OF_OUTPUT
from evalfw.store import from_stored


async def try_target(context: TargetContext, case: Case, timeout_s: float) -> Trial:
    """Raises only an `Outage`."""
    target, started = context.piece, time.time()
    if not target.gives:  # It only hands on what the dataset holds.
        if error := case.extra.get(ERROR_OF_OUTPUT):
            return Trial(started, started, error=redact(as_text(error)))
        return Trial(started, started, await target.run(case))
    deadline = asyncio.timeout(None if context.traits.keeps_time else timeout_s)
    try:
        async with deadline:
            with WAITING.set(waiting := Waiting()):
                output = await target.run(copy_of_case(case))
        return Trial(started, time.time(), _as_json(output), waited_s=waiting.seconds)
    except BaseException as error:
        if isinstance(error, Outage) or is_interruption(error):
            raise
        cause = describe(error)
        if isinstance(error, TimeIsUp) or deadline.expired():
            cause = f"no output within {timeout_s:g} s (target.timeout_s)"
        return Trial(started, time.time(), error=redact(cause), traceback=redact(traceback.format_exc()))


def _as_json(output: Output) -> Output:
    """A copy that is made of JSON values, which the app can no longer change."""
    if not isinstance(output, Output):
        raise TypeError(f"a target should return an Output, not {type(output).__name__}")
    hits = None if output.hits is None else [vars(hit) for hit in output.hits]
    judged = json_value({"value": output.value, "context": output.context, "hits": hits})
    if kind := opaque_kind(judged):
        raise TypeError(f"the app gave a {kind} object, which has no text to judge. Return text, a dict or a list.")
    steps = None
    with suppress(ValueError):  # They are only shown, so the case does not fail for their size.
        steps = output.steps and json_value([_members(step) for step in output.steps])
    others = json_value({"tool_calls": output.tool_calls, "transcript": output.transcript, "sources": output.sources})
    return from_stored(Output, to_json(judged | others | {"steps": steps}))


def _members(step: Step) -> dict[str, object]:
    error = step.error and redact(step.error)
    return vars(step) | {"error": error, "steps": [_members(inner) for inner in step.steps]}
