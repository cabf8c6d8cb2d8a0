"""Guards inside an agent from `create_agent`."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
    hook_config,
)
from langgraph.types import Command

import evalfw
from evalfw.plugin import ConfigError, blocking, finish
from evalfw_langchain.agent_checks import AgentChecks, Guards, GuardState, ToolResult

type _Response = ModelResponse[Any] | ExtendedModelResponse[Any]


class GuardMiddleware(AgentMiddleware[GuardState, Any, Any]):
    """Checks an agent's input, its final answer, and its tool calls before they run, each with its own guard.

    A guard that is given with no keyword checks what it would as a decorator. An agent that has several of these
    needs a `name` for each.
    """

    state_schema = GuardState

    def __init__(
        self,
        guard: evalfw.Guard | None = None,
        *,
        input: evalfw.Guard | None = None,
        output: evalfw.Guard | None = None,
        tool_calls: evalfw.Guard | None = None,
        name: str = "GuardMiddleware",
    ) -> None:
        given = [each for each in (guard, input, output, tool_calls) if each is not None]
        if not given or not all(isinstance(each, evalfw.Guard) for each in given):
            raise ConfigError("Give GuardMiddleware a guard from evalfw.guard, as input=, output= or tool_calls=.")
        sides = {"input": input, "output": output}
        if guard:
            if sides[guard.side]:
                raise ConfigError(f"GuardMiddleware has two guards of the {guard.side}. Give all the judges to one.")
            sides[guard.side] = guard
        if input:
            input.require_fit_for_inputs()
        guards = Guards(sides["input"], sides["output"], tool_calls)
        self._name = name
        self._sync = AgentChecks(guards, blocking(evalfw.Guard.attempt))
        self._async = AgentChecks(guards, evalfw.Guard.aattempt)

    @property
    def name(self) -> str:
        return self._name

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: GuardState, runtime: Any) -> dict[str, Any] | None:
        return finish(self._sync.admit(state))

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: GuardState, runtime: Any) -> dict[str, Any] | None:
        return await self._async.admit(state)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> _Response:
        return finish(self._sync.reply(request, blocking(handler)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> _Response:
        return await self._async.reply(request, handler)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]) -> ToolResult:
        return finish(self._sync.tool_result(request, blocking(handler)))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        return await self._async.tool_result(request, handler)

    def after_agent(self, state: GuardState, runtime: Any) -> Any:
        return self._ending(finish(self._sync.conclude(state)))

    async def aafter_agent(self, state: GuardState, runtime: Any) -> Any:
        return self._ending(await self._async.conclude(state))

    def _ending(self, update: dict[str, Any] | None) -> dict[str, Any] | Command[str] | None:
        """A step that raises cannot also mend the thread, so this one is run again to raise `Blocked`.

        A jump to the end would do that too, but would run the other middleware's hooks a second time.
        """
        if update and "guard_blocked" in update:
            return Command(update=update, goto=f"{self.name}.after_agent")
        return update
