"""A target that is the user's own function."""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

from pydantic import Field

from evalfw.core.calling import call, import_object, signature_of
from evalfw.core.errors import ConfigError, suggest
from evalfw.core.isolation import call_user_code
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Output
from evalfw.core.text import fold
from evalfw.core.values import copy_of
from evalfw.pieces.datasets.columns import USUAL_NAMES
from evalfw.pieces.reader.streams import chunks_of
from evalfw.pieces.targets.app import APP_GIVES, AppResults, AppSettings
from evalfw.pieces.targets.templates import OF_THREAD, column, input_for, readable

_ANSWERS = frozenset({*USUAL_NAMES["output"], *USUAL_NAMES["reference"]})
"""Such a column may hold the right answer even where another has the role."""
_TAKE_MESSAGES = ("messages", "conversation", "history")


class PythonTarget:
    """The function's first argument is the input. Its others are settings from `args`, or else columns, by name."""

    class Settings(AppSettings):
        app: str
        args: dict[str, Any] = Field(default_factory=dict)

    gives = APP_GIVES
    keeps_time = True

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._settings = settings
        self._function = import_object(settings.app)
        parameters = list(signature_of(self._function).parameters.values()) if callable(self._function) else []
        if not parameters:
            raise ConfigError(
                f"target.app: {settings.app} should be a function of the input. A Runnable needs target=langchain."
            )
        self._first, *others = parameters
        named = [other for other in others if other.kind not in (other.VAR_KEYWORD, other.VAR_POSITIONAL)]
        if not any(other.kind is other.VAR_KEYWORD for other in others):
            _check_args(settings.args, [other.name for other in named])
        fixed = {*settings.args, *(self._function.keywords if isinstance(self._function, partial) else ())}
        named = [other for other in named if other.name not in fixed]
        self._results = AppResults(settings, resources)
        self._required = [other.name for other in named if other.default is other.empty]
        self._optional = [
            other.name for other in named if other.default is not other.empty and fold(other.name) not in _ANSWERS
        ]
        self._announced: set[str] = set()
        self._say = resources.say
        self.reads = readable(set(self._required), "target.app")
        self.may_read = self._optional

    async def run(self, case: Case) -> Output:
        return await call_user_code(lambda: self._answer(case), self._settings.timeout_s)

    async def _answer(self, case: Case) -> Output:
        columns = {name: column(case, name) for name in self._required}
        # Outside a conversation, an app's own default for its thread or its history stands.
        known = [name for name in self._optional if case.thread or fold(name) not in OF_THREAD - case.extra.keys()]
        optional = {name: value for name in known if (value := column(case, name)) not in (None, "")}
        for name in sorted(optional.keys() - self._announced - OF_THREAD):
            self._announced.add(name)
            self._say(
                f"The column {name} replaces the default of the app's parameter. To set it, use target.args.{name}."
            )
        columns |= optional
        columns |= copy_of(self._settings.args)
        given = copy_of(case.input)  # A chat function may well append its reply to the list that it is handed.
        asked = (
            case.input if self._first.name in _TAKE_MESSAGES else input_for(case, [*self._required, *self._optional])
        )
        if self._first.kind is self._first.KEYWORD_ONLY:
            result = await call(self._function, **{self._first.name: asked}, **columns)
        else:
            result = await call(self._function, asked, **columns)
        if isinstance(result, AsyncIterator | Iterator):
            return self._results.read_chunks(await chunks_of(result), given)
        return self._results.read(result, given)


def _check_args(args: dict[str, Any], parameters: list[str]) -> None:
    for name in args:
        if name not in parameters:
            hint = suggest(name, parameters) if parameters else "It takes only the input."
            raise ConfigError(f"target.args.{name}: the function has no such parameter. {hint}")
