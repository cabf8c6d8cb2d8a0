"""What the middleware checks at each step of an agent, and what then becomes of the text.

A reply is judged inside the call of the model, and so before the graph has it. A hook that runs after the call would
find it already streamed and saved. Only an answer that other middleware wrote has to be judged that late.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NamedTuple, NotRequired

from langchain.agents.middleware import AgentState, ExtendedModelResponse, ModelRequest, ModelResponse, ToolCallRequest
from langchain.agents.middleware.types import PrivateStateAttr
from langchain.agents.structured_output import StructuredOutputError
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langgraph.channels import UntrackedValue
from langgraph.types import Command

from evalfw import Blocked, Decision, Guard
from evalfw_langchain.agent_replies import Reply, check_fields, latest_requests, structured_mark, text_mark
from evalfw_langchain.app_errors import must_withhold, withheld
from evalfw_langchain.guard_shapes import WITHHELD, other_fields, with_feedback
from evalfw_langchain.message_texts import all_texts, request_text, with_text
from evalfw_langchain.watchers import unwatched

type ToolResult = ToolMessage | Command[Any]
type _Attempt = Callable[[Guard, dict[str, Any], int, bool], Awaitable[Decision]]
type _CallModel = Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]


def _latest(_: list[str], marks: list[str]) -> list[str]:
    """Each of an agent's guards writes its marks in the same step, and the outermost does so last."""
    return marks


class GuardState(AgentState[Any]):
    """An untracked key is not saved, so it lasts for one call of the agent."""

    guard_blocked: NotRequired[Annotated[Blocked, UntrackedValue(Blocked, guard=False), PrivateStateAttr]]
    """To be raised at the end. A step that raised it could not also mend the thread."""
    guard_rejections: NotRequired[Annotated[int, UntrackedValue(int, guard=False), PrivateStateAttr]]
    """How many answers were regenerated. A model may go back to its tools after each, and would never run out."""
    guard_judged: NotRequired[Annotated[list[str], PrivateStateAttr, _latest]]
    """The marks of the last reply that a guard let through. They are saved, since a turn may pause before it ends."""


class Guards(NamedTuple):
    input: Guard | None
    output: Guard | None
    tool_calls: Guard | None


class _Rejection(NamedTuple):
    text: Any
    feedback: str
    is_of_answer: bool


class AgentChecks:
    def __init__(self, guards: Guards, attempt: _Attempt) -> None:
        self._guards = guards
        self._attempt = attempt
        self._holds_replies = any(each and not each.settings.shadow for each in (guards.output, guards.tool_calls))

    async def admit(self, state: GuardState) -> dict[str, Any] | None:
        """The change to the state that the user's messages call for."""
        if not (guard := self._guards.input):
            return None
        messages = state["messages"]
        latest = latest_requests(messages)
        changed: list[BaseMessage] = []
        refusal = None
        for number, message in enumerate(messages):
            if not isinstance(message, HumanMessage) or request_text(message).strip() in ("", WITHHELD):
                continue
            if number not in latest and not _is_resent(guard, message, messages[number + 1]):
                continue
            fields = other_fields(state, guard.sees) | {"input": request_text(message)}
            decision = await self._attempt(guard, fields, 1, False)
            if decision.action == "redact":
                changed.append(with_text(message, decision.text))
            elif not decision.allowed:
                is_unanswered = number in latest and decision.text is None
                changed.append(
                    RemoveMessage(str(message.id)) if is_unanswered else HumanMessage(WITHHELD, id=message.id)
                )
                if number in latest:
                    refusal = decision
        if refusal is None:
            return {"messages": changed} if changed else None
        ending: dict[str, Any] = {"jump_to": "end"}
        if "structured_response" in state:  # The last turn's would pass for this one's.
            ending["structured_response"] = None
        try:
            fallback = refusal.unwrap()
            return ending | {
                "messages": [*changed, AIMessage(fallback)],
                "guard_judged": [text_mark(messages, fallback)],
            }
        except Blocked as blocked:
            return ending | {"messages": changed, "guard_blocked": blocked}

    async def reply(
        self, request: ModelRequest[Any], call: _CallModel
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        if not (self._guards.output or self._guards.tool_calls):
            return await call(request)
        state: Any = request.state
        rejected_answers = state.get("guard_rejections", 0)
        rejected_calls = 0
        asking = request
        while True:
            response = await self._ask(asking, call)
            outcome = await self._judged(response, state, rejected_answers + 1, rejected_calls + 1)
            if not isinstance(outcome, _Rejection):
                break
            if outcome.is_of_answer:
                rejected_answers += 1
            else:
                rejected_calls += 1
            asking = request.override(messages=with_feedback(request.messages, outcome.text, outcome.feedback))
        reply = Reply.of(outcome)
        update: dict[str, Any] = {}
        if rejected_answers and not reply.is_answer:
            update["guard_rejections"] = rejected_answers
        is_fallback = reply.is_answer and not Reply.of(response).is_answer
        if (self._guards.output or is_fallback) and (marks := _marks_of(reply, state["messages"])):
            update["guard_judged"] = marks
        return ExtendedModelResponse(outcome, Command(update=update)) if update else outcome

    async def conclude(self, state: GuardState) -> dict[str, Any] | None:
        """The change to the state that is called for by a final answer that other middleware wrote or changed."""
        if blocked := state.get("guard_blocked"):
            raise blocked
        if not (guard := self._guards.output):
            return None
        messages = state["messages"]
        marks = state.get("guard_judged", [])
        last = messages[-1] if messages and isinstance(messages[-1], AIMessage) else None
        text = str(last.text) if last else ""
        structured = state.get("structured_response")

        update: dict[str, Any] = {}
        if structured is not None and structured_mark(structured) not in marks:
            decision = await self._attempt(guard, check_fields(state, guard.sees, structured), 1, False)
            if not decision.allowed:
                return _refused(decision, last, has_structured=True)
            if decision.action == "redact":
                update["structured_response"] = decision.text
        if text.strip() and text_mark(messages, text) not in marks:
            decision = await self._attempt(guard, check_fields(state, guard.sees, text), 1, False)
            if not decision.allowed:
                return _refused(decision, last, has_structured=structured is not None)
            text = decision.text
        if last and not guard.settings.shadow:
            beside = list(all_texts(last.model_copy(update={"tool_calls": []})))
            if text != last.text or guard.finds_private(beside):
                update["messages"] = [AIMessage(text, id=last.id, name=last.name, tool_calls=last.tool_calls)]
        return update or None

    async def tool_result(
        self, request: ToolCallRequest, call: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        """The result of a `return_direct` tool is an answer."""
        guard = self._guards.output
        if not (guard and request.tool and request.tool.return_direct):
            return await call(request)
        result = await call(request) if guard.settings.shadow else await _call_unwatched(request, call)
        text = "\n".join(message.text for message in _messages_in(result))
        own_call = {"name": request.tool.name, "args": request.tool_call["args"], "result": text}
        fields = check_fields(request.state, guard.sees, text, own_call=own_call)
        decision = await self._attempt(guard, fields, 1, False)
        if decision.action == "allow":
            return result
        # Providers refuse a conversation in which a call has no result, so even a blocked one gets a message.
        message = ToolMessage(WITHHELD, tool_call_id=request.tool_call["id"], name=request.tool.name)
        try:
            return message.model_copy(update={"content": decision.unwrap()})
        except Blocked as blocked:
            if not _ends_the_turn(request):
                return message
            return Command(update={"messages": [message], "guard_blocked": blocked})

    async def _ask(self, request: ModelRequest[Any], call: _CallModel) -> ModelResponse[Any]:
        if not self._holds_replies:
            return await call(request)
        try:
            with unwatched(ensure_config()):
                return await call(request)
        except StructuredOutputError as error:
            guard = self._guards.output
            aside = partial(self._aside, state=request.state)
            if not guard or guard.settings.shadow or not await must_withhold(error, guard, aside):
                raise
            replacement = withheld(error)
        raise replacement

    async def _judged(
        self, response: ModelResponse[Any], state: Any, answer_number: int, calls_number: int
    ) -> ModelResponse[Any] | _Rejection:
        reply = original = Reply.of(response)
        if (guard := self._guards.tool_calls) and reply.calls:
            # Calls that run side by side are judged together, since each may keep to a limit that they break in sum.
            calls = [{"name": each["name"], "args": each["args"]} for each in reply.calls]
            asked = {"role": "assistant", "content": "", "tool_calls": calls}
            fields = check_fields(state, guard.sees, asked, planned=calls) | {"guard_part": "tool_calls"}
            decision = await self._attempt(guard, fields, calls_number, True)
            if decision.action == "regenerate":
                return _Rejection({"tool_calls": calls}, decision.feedback, is_of_answer=False)
            if not decision.allowed:
                return reply.replaced_by(decision.unwrap())
            if decision.action == "redact":
                reply = reply.with_arguments(decision.text["tool_calls"])

        if not (guard := self._guards.output):
            return response if reply is original else reply.rewritten()
        if reply.is_answer:
            decision = await self._attempt(guard, check_fields(state, guard.sees, reply.answer), answer_number, True)
            if decision.action == "regenerate":
                return _Rejection(reply.answer, decision.feedback, is_of_answer=True)
            if not decision.allowed:
                return reply.replaced_by(decision.unwrap())
            if decision.action == "redact":
                reply = reply.with_answer(decision.text)
        elif reply.schema_calls:
            misfits = [each["args"] for each in reply.schema_calls]
            if await self._aside(misfits, state) != misfits:
                reply = reply.without_misfits()
        if reply.message.tool_calls and reply.text.strip():
            reply = replace(reply, text=await self._aside(reply.text, state) or "")

        hides_a_match = not guard.settings.shadow and guard.finds_private(reply.unjudged)
        return reply.rewritten() if hides_a_match or reply != original else response

    async def _aside(self, text: Any, state: Any) -> Any:
        """What may be kept of something that the model wrote on its way to an answer, or None.

        A remark such as "Let me look" fails many a judge of answers, so it is dropped and the turn goes on.
        """
        if not (guard := self._guards.output):
            return text
        decision = await self._attempt(guard, check_fields(state, guard.sees, text) | {"guard_part": "aside"}, 1, False)
        return decision.text if decision.allowed else None


def _marks_of(reply: Reply, messages: Sequence[BaseMessage]) -> list[str]:
    marks = [text_mark(messages, text)] if (text := str(reply.message.text)).strip() else []
    return marks if reply.structured is None else [*marks, structured_mark(reply.structured)]


def _refused(decision: Decision, answer: AIMessage | None, *, has_structured: bool) -> dict[str, Any]:
    """Takes an answer out of the state, and puts any fallback in its place."""
    update: dict[str, Any] = {"structured_response": None} if has_structured else {}
    removed = [RemoveMessage(str(answer.id))] if answer else []
    try:
        return update | {"messages": [*removed, AIMessage(decision.unwrap())]}
    except Blocked as blocked:
        return update | {"messages": removed, "guard_blocked": blocked}


def _is_resent(guard: Guard, message: HumanMessage, following: BaseMessage) -> bool:
    """Whether an earlier message seems never to have passed. A client that keeps the history sends it as it was."""
    if guard.settings.shadow:
        return False
    return following.text == guard.settings.fallback or guard.finds_private(request_text(message))


async def _call_unwatched(
    request: ToolCallRequest, call: Callable[[ToolCallRequest], Awaitable[ToolResult]]
) -> ToolResult:
    """A tool is run with the very config that its runtime holds, whatever the request says."""
    config = request.runtime.config
    watchers = config.get("callbacks")
    with unwatched(config) as hidden:
        config["callbacks"] = hidden["callbacks"]
        try:
            return await call(request)
        finally:
            config["callbacks"] = watchers


def _messages_in(result: ToolResult | Sequence[ToolResult]) -> list[BaseMessage]:
    if isinstance(result, ToolMessage):
        return [result]
    if isinstance(result, Command):
        return list(result.update.get("messages", ())) if isinstance(result.update, dict) else []
    return [message for each in result for message in _messages_in(each)]


def _ends_the_turn(request: ToolCallRequest) -> bool:
    """An agent goes back to its model unless all the tools that it called are direct."""
    asking = next(each for each in reversed(request.state["messages"]) if isinstance(each, AIMessage))
    indirect = {tool.name for tool in request.runtime.tools if not tool.return_direct}
    return not any(call["name"] in indirect for call in asking.tool_calls)
