"""Takes a guard's decisions to the store and the trackers, off the request path."""

import inspect
from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

from evalfw.core.errors import ConfigError, Outage
from evalfw.engine.judge_set import JudgeSet
from evalfw.guards.outbox import Alarm, Outbox
from evalfw.guards.redaction import Redaction
from evalfw.guards.settings import GuardConfig
from evalfw.guards.uploading import trace_of
from evalfw.pieces.judges.rules import Rule
from evalfw.store import decisions
from evalfw.store.decisions import DecisionRecord
from evalfw.store.rows import from_stored, to_stored

_STORE_WITHIN_S = 0.05
"""uvicorn runs no exit handlers after SIGTERM, but takes twice this long to stop."""
_UPLOAD_WITHIN_S = 1
_UPLOAD_TRIES = 6
"""A batch that a tracker will never take must not hold up the rest. The store keeps it."""


class Recorder:
    def __init__(self, config: GuardConfig, judge_set: JudgeSet, private: Mapping[str, Rule]) -> None:
        self._settings = config
        self._bounds = {name: judge.piece.bounds for name, judge in judge_set.judges.items()}
        self._config = _without_matches(config.model_dump(mode="json"), private)
        self._outboxes: list[Outbox] = []
        self._trackers: dict[str, Any] = {}
        for name, settings in config.tracker.items():
            try:
                self._trackers[name] = judge_set.pool.tracker(name, settings, config)
            except Outage as outage:
                Alarm().ring(f"{name}: {str(outage).rstrip('.')}. The guard goes on without it.")
            else:
                if not (send := getattr(self._trackers[name], "log", None)) or inspect.iscoroutinefunction(send):
                    raise ConfigError(f"The tracker {name} has no sync `log` method, to take a guard's decisions.")

    @property
    def dropped(self) -> int:
        return sum(outbox.dropped for outbox in self._outboxes)

    def start(self) -> None:
        if self._settings.guard.keep_days:
            self._outboxes.append(Outbox("the store", self._keep, _STORE_WITHIN_S))
        for name, tracker in self._trackers.items():
            self._outboxes.append(Outbox(name, partial(self._upload, tracker), _UPLOAD_WITHIN_S, _UPLOAD_TRIES))

    def record(self, decision: DecisionRecord) -> None:
        body = to_stored(decision).decode()
        for outbox in self._outboxes:
            outbox.put(body)

    def close(self) -> None:
        for outbox in self._outboxes:
            outbox.close()

    def _keep(self, batch: list[str], resent: bool) -> None:
        decisions.append(self._settings.store, self._config, batch)

    def _upload(self, tracker: Any, batch: list[str], resent: bool) -> None:
        records = (from_stored(DecisionRecord, body) for body in batch)
        if traces := [trace_of(each, self._bounds, self._settings.guard.upload_text) for each in records]:
            tracker.log(traces, resent)


def _without_matches(snapshot: dict[str, Any], private: Mapping[str, Rule]) -> dict[str, Any]:
    """The judges and their model. A private rule's own settings may spell out the very text that it hides."""
    for name, rule in private.items():
        judge, *members = name.split(".members.")
        settings = reduce(lambda outer, member: outer["members"][member], members, snapshot["judge"][judge])
        settings |= Redaction([rule], {key: settings[key] for key in settings.keys() & {"text", "pattern"}}).fields
    return {"judge": snapshot["judge"], "model": snapshot["model"]}
