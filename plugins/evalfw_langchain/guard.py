"""A guard around a Runnable."""

from typing import Any

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, RunnablePassthrough
from langchain_core.tracers import LangChainTracer

import evalfw
from evalfw_langchain.guard_shapes import Answer, Question
from evalfw_langchain.results import direct_tools


def guarded(app: Runnable[Any, Any], guard: evalfw.Guard) -> Runnable[Any, Any]:
    """The app, giving the text to use or raising `evalfw.Blocked`. A stream is held until its output is judged."""
    steps = _Steps(app, guard)
    if guard.side == "input":
        return RunnableLambda(steps.admit, steps.aadmit, name="guard")
    if guard.settings.shadow:
        return RunnableLambda(steps.watch, name="guard")
    return RunnableLambda(steps.hold, steps.ahold, name="guard")


class _Steps:
    """Where one of these gives a Runnable, LangChain goes on with it, streaming if it was asked to."""

    def __init__(self, app: Runnable[Any, Any], guard: evalfw.Guard) -> None:
        self._app = app
        self._guard = guard
        self._direct_tools = direct_tools(app)

    def admit(self, given: Any) -> Any:
        question = Question(given, self._guard.needs)
        return self._after(question, self._guard.check(**question.fields))

    async def aadmit(self, given: Any) -> Any:
        question = Question(given, self._guard.needs)
        return self._after(question, await self._guard.acheck(**question.fields))

    def watch(self, given: Any) -> Runnable[Any, Any]:
        question, answer = self._question_and_answer(given)

        def record(result: Any) -> None:
            self._guard.check(**question.fields, output=answer.renew(result))

        return self._app.with_config(callbacks=[answer]) | RunnablePassthrough(record)

    def hold(self, given: Any, config: RunnableConfig) -> Any:
        question, answer = self._question_and_answer(given)
        output = answer.renew(self._app.invoke(given, config := _unwatched(config, answer)))

        def regenerate(feedback: str) -> Any:
            return answer.renew(self._app.invoke(question.again(answer.text, feedback), config))

        return answer.released(self._guard.check(**question.fields, output=output, regenerate=regenerate))

    async def ahold(self, given: Any, config: RunnableConfig) -> Any:
        question, answer = self._question_and_answer(given)
        output = answer.renew(await self._app.ainvoke(given, config := _unwatched(config, answer)))

        async def regenerate(feedback: str) -> Any:
            return answer.renew(await self._app.ainvoke(question.again(answer.text, feedback), config))

        return answer.released(await self._guard.acheck(**question.fields, output=output, regenerate=regenerate))

    def _question_and_answer(self, given: Any) -> tuple[Question, Answer]:
        question = Question(given, self._guard.needs)
        return question, Answer(self._guard, question, self._direct_tools)

    def _after(self, question: Question, decision: evalfw.Decision) -> Any:
        text = decision.unwrap()
        if decision.action == "allow":
            return self._app
        if decision.action == "redact":
            return RunnableLambda(lambda _: question.redacted(text), name="redact") | self._app
        return AIMessage(text) if _gives_messages(self._app) else text


def _unwatched(config: RunnableConfig, answer: Answer) -> RunnableConfig:
    """Callbacks, and so `astream_events` and LangGraph's streams, would get each token before it was judged."""
    watchers = config.get("callbacks")
    if not isinstance(watchers, BaseCallbackManager):
        return config | {"callbacks": [answer]}
    tracers = watchers.copy()
    tracers.set_handlers([answer, *(each for each in watchers.handlers if isinstance(each, LangChainTracer))])
    return config | {"callbacks": tracers}


def _gives_messages(app: Runnable[Any, Any]) -> bool:
    while inner := getattr(app, "last", None) or getattr(app, "bound", None):
        app = inner
    return isinstance(app, BaseChatModel)
