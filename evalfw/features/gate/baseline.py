"""Writes a baseline file, and finds the baseline of a gate."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from evalfw.core.errors import ConfigError
from evalfw.core.files import explaining_write, write_atomically
from evalfw.features.comparison.kept_scores import scorecard_of
from evalfw.features.comparison.pairing import incomparable
from evalfw.features.comparison.scorecard import Scorecard, sources_of
from evalfw.features.comparison.scorecard_file import dump_scorecard, read_scorecard
from evalfw.features.comparison.unjudged import rankings_of
from evalfw.features.gate.against_baseline import against_baseline
from evalfw.features.gate.analysis import ErrorLimit
from evalfw.features.gate.limits import limits_of
from evalfw.features.gate.settings import GateSettings
from evalfw.features.ranking.analysis import MatchingIds
from evalfw.features.ranking.metrics import QRELS, grader_in_words
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.results.analysis import RunReader
from evalfw.results.lookup import find_input_run
from evalfw.results.metrics import RUN, MetricCatalogue
from evalfw.results.summary import RunSummary
from evalfw.store import Run, Store

_HARMLESS_ERRORS = 4
"""Even the loss of this many cases could be chance, so a baseline gate would not fail it."""


class Accepted(NamedTuple):
    """A run that is fit to be a baseline."""

    card: Scorecard
    errors: dict[str, int]
    """For each judge that had any. They are too few to matter."""


def write_baseline(run: Run, store: Store, catalogue: MetricCatalogue, path: Path) -> Accepted:
    if path.exists():
        read_scorecard(path, "so it is left alone")
    accepted = _accept(run, store, catalogue, run.section(GateSettings).tolerance)
    with explaining_write(path):
        write_atomically(path, dump_scorecard(accepted.card))
    return accepted


def load_baseline(reference: str, run: Run, store: Store, catalogue: MetricCatalogue) -> Scorecard:
    """Refuses one that `run` could not be compared with, before anything is spent."""
    if (file := Path(reference).expanduser()).is_file():
        card = read_scorecard(file, "as gate.baseline takes it to be")
    else:
        card = _of_stored_run(reference, store.folder, catalogue, run.section(GateSettings).tolerance)
    metrics = catalogue.of(run, store)
    held_to_a_limit = {limit.metric.judge for limit in limits_of(run, metrics)}
    for judge, reason in incomparable(card.sources, sources_of(run)).items():
        if judge in card.sources or judge not in held_to_a_limit:
            raise ConfigError(
                f"The baseline's scores from {grader_in_words(judge)} cannot be compared with this run's: {reason}. "
                "Make a new one with `evalfw baseline RUN PATH`; "
                "`evalfw rejudge` scores an old run with today's judges."
            )
    has_rankings = any(map(rankings_of, card.cases.details.values()))
    if QRELS in card.sources and run.section(RetrievalSettings).fill and not has_rankings:
        raise ConfigError(
            "The baseline has no rankings, so it cannot be measured by the grades that retrieval.fill adds. "
            "Make a new one with `evalfw baseline RUN PATH`."
        )
    for metric in metrics.metrics:
        is_new_judges = metric.judge != RUN and metric.judge not in card.sources
        if metric.is_held_to_baseline and metric not in card.metrics and not is_new_judges:
            raise ConfigError(f"The baseline has no {metric.label}. Make a new one with `evalfw baseline RUN PATH`.")
    return card


def _of_stored_run(reference: str, store_folder: Path, catalogue: MetricCatalogue, tolerance: float) -> Scorecard:
    with ExitStack() as stack:
        try:
            store, earlier = stack.enter_context(find_input_run(reference, store_folder))
        except ConfigError as error:
            raise ConfigError(
                f"gate.baseline is no file that exists, and no stored run to compare with. {error}"
            ) from None
        card = _accept(earlier, store, catalogue, tolerance).card
        # `latest` and a folder move on by themselves, so running a failed command again would pass.
        found = None if reference == earlier.id else against_baseline(earlier, store, catalogue)
    if found and not all(check.passed for check in found.checks):
        raise ConfigError(
            f"gate.baseline={reference} is now {earlier.id}, which failed against its own baseline, {found.run}. "
            f"Keep that with gate.baseline={found.run}, or accept the change with gate.baseline={earlier.id}."
        )
    return card


def _accept(run: Run, store: Store, catalogue: MetricCatalogue, tolerance: float) -> Accepted:
    summary = RunReader(run, store, catalogue, [MatchingIds, ErrorLimit]).read()
    problems = summary.problems or list(_errors_that_matter(summary, tolerance))
    problems += (
        f"{name} found no case applicable." for name, each in summary.judges.items() if each.had_nothing_to_decide
    )
    if run.settled:
        problems.append("It stopped early.")
    if run.is_mixed:
        problems.append("It mixes two versions of your code.")
    if problems or not sources_of(run):
        raise ConfigError(f"{run.id} cannot be a baseline. {' '.join(problems) or 'It has no scores.'}")
    errors = {name: judge.with_errors for name, judge in summary.judges.items() if judge.with_errors}
    return Accepted(scorecard_of(run, store, catalogue), errors)


def _errors_that_matter(summary: RunSummary, tolerance: float) -> Iterator[str]:
    """Whatever `gate.max_errors` allows, since no later run could be compared on those cases."""
    for name, judge in summary.judges.items():
        if judge.with_errors > _HARMLESS_ERRORS and judge.with_errors / max(1, judge.applicable) > tolerance:
            yield (
                f"{name} had errors on {judge.with_errors:,} of {judge.applicable:,} cases, which could hide a drop "
                f"beyond gate.tolerance={tolerance:g}. `evalfw resume {summary.run.id}` retries those cases."
            )
