"""Adds to the reading of a result what was seen inside the app that gave it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from langchain_core.runnables import Runnable, RunnableBinding, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.retry import RunnableRetry

from evalfw.plugin import TOOL_RESULTS, Output, Reading, Step, passage, source_ids, tool_uses
from evalfw_langchain.steps import StepRecorder

_STRUCTURED_ANSWER = "Returning structured response"


def with_steps(reading: Reading, recorder: StepRecorder) -> Reading:
    output, places = reading.output, reading.places
    if output.hits is not None:
        return reading
    output = replace(output, tool_calls=_tool_calls(output, recorder))
    if places.get("context", TOOL_RESULTS) == TOOL_RESULTS and (retrieved := recorder.retrieved()) is not None:
        documents = [each for each in retrieved if isinstance(each, dict)]
        output = replace(output, context=list(map(passage, retrieved)), sources=source_ids(documents))
        places = places | {"context": "the app's retrievers" if recorder.outermost("retriever") else TOOL_RESULTS}
    return Reading(output, places)


def direct_tools(app: Runnable[Any, Any]) -> set[str]:
    """The tools of a graph whose result ends it, as its answer."""
    return {tool.name for tool in _tools_of(app) if tool.return_direct}


def runs_tools(app: Runnable[Any, Any]) -> bool:
    return bool(_tools_of(app))


def _tools_of(app: Runnable[Any, Any]) -> list[Any]:
    nodes = (getattr(node, "bound", None) for part in parts_of(app) for node in getattr(part, "nodes", {}).values())
    return [tool for node in nodes for tool in getattr(node, "tools_by_name", {}).values()]


def unbound(app: Runnable[Any, Any]) -> Runnable[Any, Any]:
    """Without the wrappers that take the same input, such as those of `with_config` and `with_retry`."""
    if isinstance(app, RunnableWithFallbacks):
        return unbound(app.runnable)
    return unbound(app.bound) if isinstance(app, RunnableBinding | RunnableRetry) else app


def parts_of(app: Runnable[Any, Any]) -> Iterator[Runnable[Any, Any]]:
    """Each step of a pipe, or else the app itself."""
    if isinstance(inner := unbound(app), RunnableSequence):
        for step in inner.steps:
            yield from parts_of(step)
    else:
        yield inner


def _tool_calls(output: Output, recorder: StepRecorder) -> list[Any] | None:
    """The messages know of calls that failed or have yet to run, and the steps of calls that left no message."""
    steps = recorder.outermost("tool")
    uses = tool_uses(output.transcript or [])
    if not steps:
        # A structured answer also comes as a call, which the agent acknowledges by itself.
        real = [use for use in uses if not (use.result and use.result.text.startswith(_STRUCTURED_ANSWER))]
        return output.tool_calls if len(real) == len(uses) else [use.json() for use in real]
    ran = {step.name for step in steps}
    uses = [use for use in uses if use.call.name in ran or use.result is None or use.result.is_error]
    unlisted = [step for step in steps if all(step.name != use.call.name for use in uses)]
    of_subagents = [inner for step in steps for inner in _tools_of_subagent(step)]
    return [*(use.json() for use in uses), *map(_as_call, [*unlisted, *of_subagents])]


def _tools_of_subagent(step: Step) -> list[Step]:
    """A tool that asks a model, and then runs tools, is an agent whose calls are the app's too."""
    _, *inner = step.walk()
    if not any(each.kind == "llm" for each in inner):
        return []
    return sorted((each for each in inner if each.kind == "tool"), key=lambda each: each.started)


def _as_call(step: Step) -> dict[str, Any]:
    failure = {"is_error": True} if step.error else {}
    return {"name": step.name, "args": step.input, "result": step.error or step.output, **failure}
