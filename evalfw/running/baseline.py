"""Writes a baseline file, and finds the baseline of a gate."""

from pathlib import Path

from evalfw.comparing.comparison import incomparable
from evalfw.comparing.scorecard import FORMAT, Scorecard, sources_of
from evalfw.config.gate import GateSettings
from evalfw.core.errors import ConfigError
from evalfw.core.files import write_atomically
from evalfw.measuring.tally import Tally
from evalfw.reporting.remarks import problems_of
from evalfw.running.lookup import find_run
from evalfw.store import Run, Store


def write_baseline(reference: str, store_folder: Path | None, path: Path) -> Scorecard:
    if path.exists():
        read_baseline(path, "so it is left alone")
    with find_run(reference, store_folder) as (store, run):
        card = _whole_card(run, store)
    try:
        write_atomically(path, card.dump())
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
    return card


def load_baseline(gate: GateSettings, run: Run, store_folder: Path) -> Scorecard:
    """Refuses one that `run` could not be compared with, before anything is spent."""
    reference = str(gate.baseline)
    if Path(reference).expanduser().is_file():
        card = read_baseline(Path(reference).expanduser(), "as gate.baseline takes it to be")
    else:
        try:
            with find_run(reference, None if Path(reference).is_dir() else store_folder) as (store, earlier):
                card = _whole_card(earlier, store)
        except ConfigError as error:
            raise ConfigError(f"gate.baseline is no file, and no run to compare with. {error}") from None
    for judge, reason in incomparable(card.sources, sources_of(run)).items():
        has_minimum = gate.of_judge(judge) if judge else gate.ranking_names
        if judge in card.sources or not has_minimum:
            raise ConfigError(
                f"The baseline's scores from {judge or 'the qrels'} cannot be compared with this run's: {reason}. "
                "Make a new one with `evalfw baseline RUN PATH`; `evalfw rejudge` puts an old run to today's judges."
            )
    return card


def _whole_card(run: Run, store: Store) -> Scorecard:
    problems = problems_of(Tally.of(run, store))
    problems += ["It stopped early."] * bool(run.settled) + ["It mixes two versions of your code."] * run.is_mixed
    if problems or not sources_of(run):
        raise ConfigError(f"{run.id} cannot be a baseline. {' '.join(problems) or 'It has no scores.'}")
    return Scorecard.of(run, store)


def read_baseline(path: Path, remark: str) -> Scorecard:
    try:
        card = Scorecard.parse(path.read_text(encoding="utf-8-sig"))
    except OSError, ValueError:
        raise ConfigError(f"{path} is not a file that `evalfw baseline` wrote, {remark}.") from None
    if card.format > FORMAT:
        raise ConfigError(f"{path} is from a newer evalfw. Upgrade to read it.")
    if damage := card.damage():
        raise ConfigError(f"The baseline {path} is damaged: {damage}. Restore it, or delete it and make it again.")
    return card
