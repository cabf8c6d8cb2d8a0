"""Any LangChain Runnable or LangGraph graph as a target."""

import uuid
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Self, get_type_hints

from langchain_core.language_models import BaseLanguageModel
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableConfig, RunnableSequence
from pydantic import BeforeValidator, Field, model_validator

from evalfw.plugin import (
    APP_GIVES,
    OF_THREAD,
    USUAL_NAMES,
    AnyModel,
    AnyTarget,
    AppResults,
    AppSettings,
    Case,
    ConfigError,
    Output,
    Resources,
    Thread,
    ToolUse,
    as_text,
    call_user_code,
    calls_of,
    column,
    describe,
    import_object,
    input_for,
    is_conversation,
    is_plain_message,
    readable,
    text_or_file,
    texts_in,
    transcript_of,
)
from evalfw_langchain.declared import DeclaredApp
from evalfw_langchain.results import direct_tools, parts_of, runs_tools, unbound, with_steps
from evalfw_langchain.steps import StepRecorder
from evalfw_langchain.types import plain


class LangChainTarget:
    class Settings(AppSettings):
        app: str | None = None
        args: dict[str, Any] = Field(default_factory=dict)
        """For an `app` that is a function which builds the Runnable."""
        input_key: str | None = None
        prompt: Annotated[str | None, BeforeValidator(text_or_file)] = None
        system: Annotated[str | None, BeforeValidator(text_or_file)] = None
        model: AnyModel | None = None
        retriever: str | None = None
        search: AnyTarget | None = None
        """In place of a `retriever`: the settings of a search target."""

        @model_validator(mode="after")
        def _check(self) -> Self:
            if self.app:
                is_valid = not any([self.prompt, self.model, self.system, self.retriever, self.search])
            else:
                is_valid = bool(self.prompt and self.model) and not (self.retriever and self.search)
            if not is_valid:
                raise ValueError("give either app=MODULE:NAME, or a prompt and a model with at most one retriever")
            return self

    gives = APP_GIVES

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._settings = settings
        self.keeps_time = bool(settings.app or settings.retriever)  # Only these run code of the user's.
        self._declared: DeclaredApp | None = None
        if settings.app:
            self._app = _load(settings.app, settings.args)
            self._keys = _input_keys(self._app, settings.input_key)
            self.may_read = self._keys
            self._results = AppResults(settings, resources, direct_tools(self._app))
            return
        assert settings.prompt and settings.model
        self._results = AppResults(settings, resources)
        retriever: Any = None
        if settings.search:
            retriever = resources.target(settings.search)
        elif settings.retriever:
            retriever = _load(settings.retriever, {})
        self._declared = DeclaredApp(settings.system, settings.prompt, settings.model, retriever, resources)
        columns = self._declared.variables - ({"context"} if retriever else set())
        self._keys = ["input", *(columns - {"input"})]
        self.reads = readable(columns, "target.prompt") | getattr(retriever, "reads", frozenset())

    async def run(self, case: Case) -> Output:
        if self.keeps_time:
            return await call_user_code(lambda: self._answer(case), self._settings.timeout_s)
        return await self._answer(case)

    async def _answer(self, case: Case) -> Output:
        app = self._declared.runnable(case) if self._declared else self._app
        recorder = StepRecorder()
        # A thread of its own, so that a graph with a checkpointer carries nothing from one case to the next.
        thread_id = case.thread.id if case.thread else str(uuid.uuid4())
        ids = {"thread_id": thread_id, "session_id": thread_id}
        given = self._next_turn(case, case.thread) if case.thread and not self._declared else self._input(case)
        result = await app.ainvoke(given, RunnableConfig(callbacks=[recorder], configurable=ids))
        if case.thread:
            case.thread.memory["state"] = result
        if result == [] and isinstance(unbound(app), BaseRetriever):
            return Output(hits=[], steps=recorder.steps)
        output = self._results.announced(with_steps(self._results.reader.read(result, case.input), recorder))
        if output.tool_calls and runs_tools(app):
            output = replace(output, tool_calls=[_with_outcome(use) for use in calls_of(output)])
        if output.context is None and case.context and not self._is_given_the_context(case):
            output = replace(output, context=[])  # It must not be held to passages that it never saw.
        return replace(output, steps=recorder.steps)

    def _is_given_the_context(self, case: Case) -> bool:
        if "context" in self._keys:
            return True
        asked = list(texts_in(case.input))
        return all(any(as_text(each).strip() in text for text in asked) for each in case.context or ())

    def _input(self, case: Case) -> Any:
        if self._declared:
            values = {key: column(case, key) for key in self._keys}
            return {key: "\n\n".join(map(as_text, v)) if key == "context" else as_text(v) for key, v in values.items()}
        value = case.input
        if is_conversation(value) and not all(isinstance(each, dict) and "content" in each for each in value):
            value = _as_langchain_takes_it(value)
        if not self._keys or (isinstance(value, dict) and not self._settings.input_key):
            return value
        first, *others = self._keys
        if first == "messages" and not is_conversation(value):
            value = [{"role": "user", "content": as_text(value)}]
        return {first: value} | _columns(others, case)

    def _next_turn(self, case: Case, thread: Thread) -> Any:
        """An app that remembers the thread gets only what is new. Any other gets the whole conversation."""
        remembers = _remembers(self._app)
        latest = case.input[-1]
        new = case.input if thread.turn == 1 else [latest]
        if not self._keys:
            return new if remembers else case.input
        first, *others = self._keys
        if first != "messages":
            if remembers:
                beside_the_thread = [key for key in others if key not in OF_THREAD]
                return {first: input_for(case, ["thread_id"])} | _columns(beside_the_thread, case)
            return {first: as_text(input_for(case, others))} | _columns(others, case)
        columns = _columns(others, case)
        state = thread.memory.get("state")
        if remembers:
            return {first: new} | (columns if thread.turn == 1 else {})
        if isinstance(state, dict) and _has_users_turn(state.get(first)):  # As its callers would carry it on.
            return columns | {key: state[key] for key in others if key in state} | {first: [*state[first], latest]}
        return {first: case.input} | columns


def _with_outcome(use: ToolUse) -> dict[str, Any]:
    """An agent that runs its own tools leaves a call unanswered only if it was interrupted."""
    return use.json() if use.result else use.json() | {"result": "Not run: the agent paused first.", "is_error": True}


def _columns(keys: list[str], case: Case) -> dict[str, Any]:
    """Outside a conversation, the app's own `messages` or `history` are filled only from a column."""
    wanted = (key for key in keys if case.thread or key not in OF_THREAD or key in case.extra)
    return {key: found for key in wanted if (found := column(case, key)) is not None}


def _remembers(app: Runnable[Any, Any]) -> bool:
    return any(getattr(part, "checkpointer", None) or hasattr(part, "get_session_history") for part in parts_of(app))


def _has_users_turn(messages: Any) -> bool:
    copied = plain(messages)
    return is_conversation(copied) and any(turn.role == "user" for turn in transcript_of(copied))


def _as_langchain_takes_it(conversation: list[Any]) -> list[Any]:
    """LangChain cannot read ShareGPT's turns, or some of its own serialised forms."""
    if all(map(is_plain_message, conversation)):
        return conversation
    return [turn.as_message() for turn in transcript_of(conversation) if turn.text and turn.role != "tool"]


def _load(path: str, args: dict[str, Any]) -> Runnable[Any, Any]:
    found = import_object(path)
    if callable(found) and not isinstance(found, Runnable):
        try:
            found = found(**args)
        except Exception as error:
            raise ConfigError(
                f"Calling {path} to build the app failed: {describe(error)}. "
                "For a function that itself answers, use target=python."
            ) from error
    elif args:
        raise ConfigError(f"target.args is set, but {path} is not a function.")
    if not isinstance(found, Runnable):
        raise ConfigError(f"{path} should be a Runnable, such as a compiled graph, or a function that returns one.")
    return found


def _input_keys(app: Runnable[Any, Any], chosen: str | None) -> list[str]:
    """The keys of the dict that the app takes, the input's first; none if it takes the input as it is."""
    entry = unbound(app)
    while isinstance(entry, RunnableSequence):
        entry = unbound(entry.first)
    schema: dict[str, Any] = {}
    if state := getattr(getattr(entry, "builder", None), "input_schema", None):  # A LangGraph graph.
        schema = {"properties": get_type_hints(state)}
    elif not isinstance(entry, BaseLanguageModel):
        with suppress(Exception):  # Many a working app has types that pydantic cannot describe.
            schema = app.get_input_jsonschema()
    keys = [key for key in schema.get("properties", ()) if key != "root"]
    if first := chosen or next((name for name in USUAL_NAMES["input"] if name in keys), None):
        return [first, *(key for key in keys if key != first)]
    if len(candidates := schema.get("required") or keys) > 1:
        raise ConfigError(f"The app takes {', '.join(candidates)}. Say which is the input, with target.input_key=KEY.")
    return sorted(keys, key=lambda key: key not in candidates)
