"""A target that is the user's own function."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from evalfw.core.calling import call, import_object, signature_of
from evalfw.core.errors import ConfigError
from evalfw.core.isolation import call_user_code
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Output
from evalfw.core.values import MOST_OUTPUT_BYTES
from evalfw.pieces.targets.answers import APP_GIVES, AppSettings, to_output
from evalfw.pieces.targets.templates import column, readable

_MOST_CHUNKS = 500_000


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
        return to_output(await _gathered(result), self._settings)


async def _gathered(result: Any) -> Any:
    """A stream is read to its end."""
    chunks = _Chunks()
    if isinstance(result, AsyncIterator):
        async for chunk in result:
            chunks.add(chunk)
    elif isinstance(result, Iterator):
        await call(chunks.add_all, result)
    else:
        return result
    return chunks.joined()


class _Chunks:
    """Refuses a stream that has no end before it fills the memory."""

    def __init__(self) -> None:
        self._chunks: list[Any] = []
        self._characters = 0

    def add(self, chunk: Any) -> None:
        self._chunks.append(chunk)
        self._characters += len(chunk) if isinstance(chunk, str | bytes) else 0
        if self._characters > MOST_OUTPUT_BYTES or len(self._chunks) > _MOST_CHUNKS:
            raise ValueError(f"the stream has over {MOST_OUTPUT_BYTES // 10**6} MB, or over {_MOST_CHUNKS:,} chunks")

    def add_all(self, chunks: Iterator[Any]) -> None:
        for chunk in chunks:
            self.add(chunk)

    def joined(self) -> Any:
        is_text = all(isinstance(chunk, str) for chunk in self._chunks)
        return "".join(self._chunks) if is_text else self._chunks
