"""A run of live traces is no experiment: its scores go onto the traces themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Experiment, Trace, TraceScorer, Tracker
from evalfw.core.settings import TrackerSettings
from evalfw.core.text import digest
from evalfw.pieces.datasets.traces.table import PROJECT, SERVICE
from evalfw.results.blocks import setting_words
from evalfw.store import Run

_LONGEST_SUFFIX = 60


def tracker_for(run: Run, settings: TrackerSettings, tracker: Tracker) -> Tracker:
    """The tracker itself, unless the run judged traces that the tracker's service holds."""
    service = run.dataset.details.get(SERVICE)
    if service is None:
        return tracker
    if settings.type != service:
        if not run.config["dataset"].get("upload_text"):  # `sync`, `resume` and `rejudge` can add a tracker.
            raise ConfigError(
                f"this run holds customers' text from {service}. To upload it, run it with dataset.upload_text=true"
            )
        return tracker
    is_about_the_traces = run.config["target"]["type"] == "recorded"
    return WriteBack(cast(TraceScorer, tracker), run) if is_about_the_traces else tracker


class WriteBack:
    def __init__(self, scorer: TraceScorer, run: Run) -> None:
        self._scorer = scorer
        self._project = run.dataset.details[PROJECT]
        self._suffix = _suffix(run)

    async def start(self, experiment: Experiment) -> str:
        return await self._scorer.start_scoring(self._project)

    async def send(self, traces: Sequence[Trace], resent: bool) -> None:
        """A judge's error is not written, so that it cannot take the place of a score."""
        scored = []
        for trace in traces:
            scores = [replace(each, judge=each.judge + self._suffix) for each in trace.scores if each.score is not None]
            if scores and trace.case.repeat == 0:
                scored.append(replace(trace, scores=scores))
        if scored:
            await self._scorer.score(scored)

    async def finish(self, summary: Mapping[str, Any], ended: float) -> None:
        pass


def _suffix(run: Run) -> str:
    """The jobs of a sweep would otherwise overwrite each other's scores."""
    suffix = "".join(f" {word}" for word in setting_words(run.varied, leaving_out=["judge"]))
    return suffix if len(suffix) <= _LONGEST_SUFFIX else f"{suffix[:_LONGEST_SUFFIX]} {digest(suffix)[:6]}"
