"""A target that is the user's own function."""

from collections.abc import AsyncIterator, Iterator

from evalfw.core.calling import call, import_object, signature_of
from evalfw.core.errors import ConfigError
from evalfw.core.isolation import call_user_code
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Output
from evalfw.pieces.targets.answers import APP_GIVES, AppSettings, to_output
from evalfw.pieces.targets.streams import read_stream
from evalfw.pieces.targets.templates import column, readable


class PythonTarget:
    """The function's first argument is the input. Its others are columns, by name."""

    class Settings(AppSettings):
        app: str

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
        self._required = [other.name for other in named if other.default is other.empty]
        self._optional = [other.name for other in named if other.default is not other.empty]
        self.reads = readable(set(self._required), "target.app")

    async def run(self, case: Case) -> Output:
        return await call_user_code(lambda: self._answer(case), self._settings.timeout_s)

    async def _answer(self, case: Case) -> Output:
        columns = {name: column(case, name) for name in self._required}
        columns |= {name: value for name in self._optional if (value := column(case, name)) not in (None, "")}
        if self._first.kind is self._first.KEYWORD_ONLY:
            result = await call(self._function, **{self._first.name: case.input}, **columns)
        else:
            result = await call(self._function, case.input, **columns)
        if isinstance(result, AsyncIterator | Iterator):
            return await read_stream(result, self._settings)
        return to_output(result, self._settings)
