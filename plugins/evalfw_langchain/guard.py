"""A guard around a Runnable."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnablePassthrough

import evalfw
from evalfw.plugin import Output, texts_in
from evalfw_langchain.app_errors import must_withhold, withheld
from evalfw_langchain.calls import Call
from evalfw_langchain.graph_streams import GraphStream, Part, is_shaped, written_in
from evalfw_langchain.guard_shapes import INTERRUPTS, Answer, Question, checked
from evalfw_langchain.message_texts import all_texts
from evalfw_langchain.results import direct_tools
from evalfw_langchain.threads import HeldTurn, graph_of
from evalfw_langchain.watchers import unwatched
from evalfw_langchain.wrapper import Wrapper


def guarded(app: Runnable[Any, Any], guard: evalfw.Guard) -> Runnable[Any, Any]:
    """The app, giving the text to use or raising `evalfw.Blocked`. A stream is held until its output is judged."""
    if guard.side == "input":
        return _InputGuard(app, guard)
    return _Shadow(app, guard) if guard.settings.shadow else _OutputGuard(app, guard)


class _Guarded(Wrapper):
    name = "guard"

    def __init__(self, app: Runnable[Any, Any], guard: evalfw.Guard) -> None:
        super().__init__(app)
        self._guard = guard
        self._graph = graph_of(app)
        self._direct_tools = direct_tools(self._graph or app)

    def _question_and_answer(self, given: Any) -> tuple[Question, Answer]:
        question = Question(given, self._guard.sees)
        return question, Answer(self._guard, question, self._direct_tools)

    def _stream_for(self, call: Call) -> GraphStream | None:
        return GraphStream(self._graph, call.options, call.is_streamed) if self._graph else None


class _InputGuard(_Guarded):
    async def chunks(self, given: Any, call: Call) -> AsyncGenerator[Any]:
        question = Question(given, self._guard.sees)
        if not (self._graph and question.fields["input"] is None):  # A graph that is told to go on has no new input.
            fields = question.fields | {"input": question.whole_input}
            decision = await call.either(self._guard.check, self._guard.acheck)(**fields)
            if not decision.allowed:
                for chunk in self._fallback(decision.unwrap(), call):
                    yield chunk
                return
            if decision.action == "redact":
                given = question.redacted(decision.text)
        async for chunk in call.chunks(self.app, given):
            yield chunk

    def _fallback(self, text: str, call: Call) -> list[Any]:
        if not (self._graph and (stream := self._stream_for(call))):
            return [AIMessage(text) if _gives_messages(self.app) else text]
        result = {"messages": [AIMessage(text)]} if "messages" in self._graph.channels else text
        return stream.given(stream.replaced([], result, text))


class _Shadow(_Guarded):
    async def chunks(self, given: Any, call: Call) -> AsyncGenerator[Any]:
        question, answer = self._question_and_answer(given)
        app = self.app.with_config(callbacks=[answer])

        def record(result: Any) -> None:
            self._guard.check(**question.fields, output=answer.renew(result))

        if not (stream := self._stream_for(call)):
            async for chunk in call.chunks(app | RunnablePassthrough(record), given):
                yield chunk
            return
        parts = []
        async for part in stream.parts(app, given, call):
            parts.append(part)
            if call.is_streamed:
                for chunk in stream.given([part]):
                    yield chunk
        record(stream.result(parts))
        if not call.is_streamed:
            yield stream.given(parts)[0]


class _Attempt(NamedTuple):
    turn: HeldTurn
    result: Any
    parts: list[Part]
    """Its stream, where the caller chose a shape for that."""


class _OutputGuard(_Guarded):
    async def chunks(self, given: Any, call: Call) -> AsyncGenerator[Any]:
        question, answer = self._question_and_answer(given)
        stream = self._stream_for(call) if is_shaped(call.options) else None
        judge = call.either(self._guard.attempt, self._guard.aattempt)
        # To resume a turn again would run the tool that was approved a second time.
        can_regenerate = not (self._graph and question.resumes)

        attempt = await self._run(given, call, stream, answer, saves_a_crash=True)
        decision = await judge(question.fields | {"output": answer.renew(attempt.result)}, 1, can_regenerate)
        feedback = None
        while decision.action == "regenerate":
            feedback = decision.feedback
            again = await self._run(question.again(answer.text, feedback), call, stream, answer, saves_a_crash=False)
            output = answer.renew(again.result)
            if answer.is_paused and again.turn.has_checkpoints:
                # It could be resumed only from checkpoints that hold the rejected answer.
                answer.renew(attempt.result)
                fallback = self._guard.settings.fallback
                decision = replace(decision, action="block" if fallback is None else "fallback", text=fallback)
            else:
                attempt = again
                decision = await judge(question.fields | {"output": output}, decision.attempt + 1, True)

        turn, result, parts = attempt
        replacement = None if decision.text is None else answer.only(decision.text)
        is_unchanged = decision.action == "allow" and not feedback
        may_be_resumed = decision.allowed and answer.is_paused
        if may_be_resumed or (is_unchanged and not await turn.adds_private(self._guard, given, result)):
            await turn.save()
        else:
            await turn.save_instead(given, replacement)

        text = decision.unwrap()
        is_whole = decision.action == "allow" and not self._must_hide(written_in(result, parts), feedback)
        if decision.action == "allow" and not is_whole:
            replacement = self._with_interrupts(replacement, result, feedback)
        if stream:
            for chunk in stream.given(parts if is_whole else stream.replaced(parts, replacement, text)):
                yield chunk
        else:
            yield result if is_whole else replacement

    async def _run(
        self, given: Any, call: Call, stream: GraphStream | None, answer: Answer, *, saves_a_crash: bool
    ) -> _Attempt:
        turn = HeldTurn(self.app, call)
        try:
            with unwatched(call.config, answer) as config:
                hidden = replace(call, config=config)
                if stream is None:
                    return _Attempt(turn, await hidden.invoke(turn.app, given), [])
                parts = [part async for part in stream.parts(turn.app, given, hidden)]
                return _Attempt(turn, stream.result(parts), parts)
        except Exception as error:
            is_withheld = await must_withhold(error, self._guard, partial(self._aside, given, call))
            if saves_a_crash:
                if is_withheld or await turn.adds_private(self._guard, given):
                    await turn.save_instead(given, None)
                else:  # The turn can then be resumed, as it could with no guard.
                    await turn.save()
            if not is_withheld:
                raise
            replacement = withheld(error)
        raise replacement

    async def _aside(self, given: Any, call: Call, text: Any) -> Any:
        """What may be kept of something that the model wrote in place of an answer, or None."""
        fields = Question(given, self._guard.sees).fields | {"output": Output(text), "guard_part": "aside"}
        decision = await call.either(self._guard.attempt, self._guard.aattempt)(fields)
        return decision.text if decision.allowed else None

    def _with_interrupts(self, replacement: Any, result: Any, feedback: str | None) -> Any:
        """A caller has to know that the graph waits for them."""
        if not (isinstance(result, dict) and INTERRUPTS in result and isinstance(replacement, dict)):
            return replacement
        interrupts = {INTERRUPTS: result[INTERRUPTS]}
        return replacement if self._must_hide(written_in(interrupts, []), feedback) else replacement | interrupts

    def _must_hide(self, written: list[Any], feedback: str | None) -> bool:
        """Whether, beside an answer that passed, there is a private match or the app's copy of a rejected answer."""
        if feedback and any(feedback in text for text in texts_in(checked(written))):
            return True
        return self._guard.finds_private(checked(written)) or self._guard.finds_private(list(all_texts(written)))


def _gives_messages(app: Runnable[Any, Any]) -> bool:
    while inner := getattr(app, "last", None) or getattr(app, "bound", None):
        app = inner
    return isinstance(app, BaseChatModel)
