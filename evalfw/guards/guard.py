"""The guard as an app sees it."""

import random
from collections.abc import Awaitable, Callable, Coroutine, Set
from dataclasses import replace
from functools import partial
from typing import Any, Self, cast

from evalfw.core.background import JUDGING
from evalfw.core.calling import PerProcess, call
from evalfw.core.values import json_value
from evalfw.guards.check import Check, new_id, side_of
from evalfw.guards.deciding import Ruling
from evalfw.guards.decision import Decision
from evalfw.guards.decorator import decorate
from evalfw.guards.inline import blocking, finish
from evalfw.guards.reading import read_live, reader_for
from evalfw.guards.redaction import Redaction
from evalfw.guards.runtime import GuardRuntime
from evalfw.guards.settings import GuardConfig
from evalfw.guards.validation import optional_fields, private_rules, side_checked, validate_for_inputs
from evalfw.pieces.datasets.columns import USUAL_NAMES
from evalfw.pieces.reader import Reading

type Regenerate = Callable[[str], Any]
"""Takes the reasoning of the judges that failed an output, and gives a new output."""
type _Wait = Callable[[Coroutine[Any, Any, Ruling]], Awaitable[Ruling]]

_CHANCE = random.SystemRandom()  # Neither the app's seed nor a fork affects it.
_wait_for = blocking(JUDGING.wait_for)


class Guard:
    """Safe to share between threads, event loops and forked processes. Build it once, with `evalfw.guard`."""

    def __init__(self, config: GuardConfig, *, names_model: bool = True) -> None:
        config = config.model_copy(update={"store": config.store.absolute()})
        self._runtime = PerProcess(lambda: GuardRuntime(config, names_model=names_model))
        judge_set = self._runtime.get().judge_set
        self.settings = config.guard
        self._private = private_rules(config, judge_set).values()
        self.side = side_checked(config, judge_set)
        """What it checks as a decorator or a Runnable."""
        self.needs = frozenset(field for judge in judge_set.judges.values() for field in judge.piece.needs)
        self.sees = self.needs | optional_fields(judge_set)
        """The fields that its judges look at, of which they cannot do without those in `needs`."""

    def check(self, *, regenerate: Regenerate | None = None, **fields: Any) -> Decision:
        """Judges the `output` or, where none is given, the `input`. Other fields are for judges that see them."""
        return finish(self._decide(fields, regenerate and blocking(regenerate), _wait_for))

    async def acheck(self, *, regenerate: Regenerate | None = None, **fields: Any) -> Decision:
        """`check` for async code. `regenerate` may be sync or async."""
        return await self._decide(fields, regenerate and partial(call, regenerate), JUDGING.result_of)

    def attempt(self, fields: dict[str, Any], number: int = 1, can_regenerate: bool = False) -> Decision:
        """One round of `check`, for a plugin that regenerates by itself when the decision's action says so."""
        return finish(self._attempt(fields, number, can_regenerate, _wait_for))

    async def aattempt(self, fields: dict[str, Any], number: int = 1, can_regenerate: bool = False) -> Decision:
        return await self._attempt(fields, number, can_regenerate, JUDGING.result_of)

    def __call__[F: Callable[..., Any]](self, function: F) -> F:
        """As a decorator: the function gives the text to use, or raises `Blocked`."""
        return cast(F, decorate(self, function))

    def read(self, result: Any, given: Any, direct_tools: Set[str] = frozenset()) -> Reading:
        """How it would read an app's result. Its `output` can be given to `check`, which then judges that alone."""
        return read_live(result, given, replace(reader_for(self.settings), direct_tools=direct_tools))

    def finds_private(self, value: Any) -> bool:
        """Whether a private rule matches anywhere in a value, or might, as the value is too large to search."""
        if not self._private:
            return False
        try:
            return bool(Redaction(self._private, {"output": json_value(value)}).matched)
        except ValueError:
            return True

    def require_fit_for_inputs(self) -> None:
        """Raises a `ConfigError` unless it can check an input that has no output yet."""
        validate_for_inputs(self.settings, self._runtime.get().judge_set)

    @property
    def dropped(self) -> int:
        """How many times a decision of this process has failed to reach the store or a tracker."""
        return self._runtime.get().dropped

    def close(self) -> None:
        """Finishes the checks under way and records them. A process that exits normally does this by itself."""
        if runtime := self._runtime.peek():
            runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _refuse_misnamed_output(self, fields: dict[str, Any]) -> None:
        """With `answer=` in place of `output=`, only the input would be judged."""
        for name in USUAL_NAMES["output"]:
            if name in fields and name not in self.needs:
                raise TypeError(f"Give the text to check as output=..., and not as {name}=...")

    async def _decide(
        self, fields: dict[str, Any], regenerate: Callable[[str], Awaitable[Any]] | None, wait: _Wait
    ) -> Decision:
        """It runs in the caller's own thread or loop, where `regenerate` belongs."""
        decision = await self._attempt(fields, 1, bool(regenerate), wait)
        while regenerate and decision.action == "regenerate":
            fields = fields | {"output": await regenerate(decision.feedback)}
            decision = await self._attempt(fields, decision.attempt + 1, True, wait)
        return decision

    async def _attempt(self, fields: dict[str, Any], number: int, can_regenerate: bool, wait: _Wait) -> Decision:
        runtime, settings, side = self._runtime.get(), self.settings, side_of(fields)
        if side == "input":
            self._refuse_misnamed_output(fields)
        if settings.shadow:
            if _CHANCE.random() >= settings.sample:
                return Decision(new_id(), "allow", fields[side])
            runtime.shadow(check := Check.of(fields))
            return Decision(check.id, "allow", check.text)
        may_regenerate = can_regenerate and side == "output" and number <= settings.regenerations
        return (await wait(runtime.rule_on(Check.of(fields, number), may_regenerate))).decision
