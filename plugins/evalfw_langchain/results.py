"""Adds to the reading of a result what was seen inside the app that gave it."""

from dataclasses import replace
from typing import Any

from langchain_core.runnables import Runnable, RunnableBinding

from evalfw.plugin import TOOL_RESULTS, Output, Reading, passage, source_ids, tool_uses
from evalfw_langchain.steps import StepRecorder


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
    nodes = (getattr(node, "bound", None) for node in getattr(unbound(app), "nodes", {}).values())
    tools = (tool for node in nodes for tool in getattr(node, "tools_by_name", {}).values())
    return {tool.name for tool in tools if tool.return_direct}


def unbound(app: Runnable[Any, Any]) -> Runnable[Any, Any]:
    return unbound(app.bound) if isinstance(app, RunnableBinding) else app


def _tool_calls(output: Output, recorder: StepRecorder) -> list[Any] | None:
    """The messages know of calls that failed or have yet to run, and the steps of calls that left no message."""
    steps = recorder.outermost("tool")
    if not steps:
        return output.tool_calls
    ran = {step.name for step in steps}
    uses = tool_uses(output.transcript or [])
    # A structured answer also comes as a call, which the agent acknowledges by itself.
    uses = [use for use in uses if use.call.name in ran or use.result is None or use.result.is_error]
    calls = [use.json() for use in uses]
    for step in steps:
        if all(step.name != use.call.name for use in uses):
            failure = {"is_error": True} if step.error else {}
            calls.append({"name": step.name, "args": step.input, "result": step.error or step.output, **failure})
    return calls
