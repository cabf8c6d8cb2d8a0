"""The guard as an app sees it."""

import random
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

from evalfw.config.compose import Composer
from evalfw.core.background import JUDGING
from evalfw.core.calling import PerProcess, call
from evalfw.core.errors import ConfigError
from evalfw.guards.check import Check, new_id, side_of
from evalfw.guards.deciding import Ruling
from evalfw.guards.decision import Decision
from evalfw.guards.decorator import decorate
from evalfw.guards.inline import blocking, finish
from evalfw.guards.redaction import Redaction
from evalfw.guards.station import Station
from evalfw.guards.vetting import private_rules, side_checked
from evalfw.pieces.datasets.columns import USUAL_NAMES
from evalfw.running.standalone import judging_plan

Regenerate = Callable[[str], Any]
"""Takes the reasoning of the judges that failed an output, and gives a new output."""

_CHANCE = random.SystemRandom()  # Neither the app's seed nor a fork affects it.
_wait_for = blocking(JUDGING.wait_for)


class Guard:
    """Safe to share between threads, event loops and forked processes. Build it once, with `evalfw.guard`."""

    def __init__(self, overrides: Sequence[str], conf: str | Path | None = None) -> None:
        if conf is not None and not Path(conf).is_dir():
            raise ConfigError(f"No config folder at {Path(conf).absolute()}. conf= names the one that holds judge/.")
        plan = judging_plan(Composer(own=Path(conf or "conf")), overrides)
        job = plan.job.model_copy(update={"store": plan.job.store.absolute()})
        self._station = PerProcess(lambda: Station(replace(plan, job=job)))
        bench = self._station.get().bench
        self.settings = job.guard
        self._private = private_rules(job, bench).values()
        self.side = side_checked(job, bench)
        """What it checks as a decorator or a Runnable."""
        self.needs = frozenset(field for built in bench.judges.values() for field in built.piece.needs)

    def check(self, *, regenerate: Regenerate | None = None, **fields: Any) -> Decision:
        """Judges the `output` or, where none is given, the `input`. Other fields are for judges that see them."""
        return finish(self._decide(fields, regenerate and blocking(regenerate), _wait_for))

    async def acheck(self, *, regenerate: Regenerate | None = None, **fields: Any) -> Decision:
        """`check` for async code. `regenerate` may be sync or async."""
        return await self._decide(fields, regenerate and partial(call, regenerate), JUDGING.result_of)

    def __call__[F: Callable[..., Any]](self, function: F) -> F:
        """As a decorator: the function gives the text to use, or raises `Blocked`."""
        return cast(F, decorate(self, function))

    def finds_private(self, value: Any) -> bool:
        """Whether a private rule matches anywhere in a JSON value."""
        return bool(Redaction(self._private, Check.of({"output": value}).fields).matched) if self._private else False

    @property
    def dropped(self) -> int:
        """How many times a decision of this process has failed to reach the store or a tracker."""
        return self._station.get().dropped

    def close(self) -> None:
        """Finishes the checks under way and records them. A process that exits normally does this by itself."""
        if station := self._station.peek():
            station.close()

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
        self,
        fields: dict[str, Any],
        regenerate: Callable[[str], Awaitable[Any]] | None,
        wait: Callable[[Coroutine[Any, Any, Ruling]], Awaitable[Ruling]],
    ) -> Decision:
        """It runs in the caller's own thread or loop, where `regenerate` belongs."""
        station, settings, side = self._station.get(), self.settings, side_of(fields)
        if side == "input":
            self._refuse_misnamed_output(fields)
        if settings.shadow:
            if _CHANCE.random() >= settings.sample:
                return Decision(new_id(), "allow", fields[side])
            station.shadow(check := Check.of(fields))
            return Decision(check.id, "allow", check.text)
        check = Check.of(fields)
        while True:
            may_regenerate = bool(regenerate) and side == "output" and check.attempt <= settings.regenerations
            ruling = await wait(station.rule_on(check, may_regenerate))
            if ruling.decision.action != "regenerate":
                return ruling.decision
            assert regenerate
            check = Check.of(fields | {"output": await regenerate(ruling.feedback)}, check.attempt + 1)
