"""Compares two stored runs, by their scores or with a pairwise judge."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from evalfw.comparing.scorecard import Scorecard
from evalfw.comparing.two_runs import Side, compare
from evalfw.config.compose import Composer
from evalfw.core.errors import ConfigError, Exit
from evalfw.measuring.lines import lines_of
from evalfw.reporting import folder
from evalfw.reporting.files import write_views
from evalfw.reporting.result import Result
from evalfw.reporting.summary import FORMAT as SUMMARY_FORMAT
from evalfw.running.baseline import read_baseline
from evalfw.running.execute import execute
from evalfw.running.lookup import USUAL_STORE, find_run, split_folder
from evalfw.running.progress import Progress


async def compare_runs(first: str, second: str, words: Sequence[str], progress: Progress) -> Result:
    if any(word.startswith("judge=") for word in words):
        order = Composer().order(["dataset=runs", f"dataset.a={first}", f"dataset.b={second}", *words])
        if not any(leaf.type == "pairwise" for judge in order.plans[0].job.judge.values() for leaf in judge.leaves()):
            raise ConfigError("Only a pairwise judge compares two outputs. For another, use `evalfw rejudge` on each.")
        return await execute(order, progress)
    store_folder, words = split_folder("store", words)
    out, words = split_folder("out", words)
    for word in words:
        raise ConfigError(f"compare reads stored scores, so {word} would change nothing. It takes store= and out=.")
    return compare_scores(first, second, store_folder, out)


def compare_scores(first: str, second: str, store_folder: Path | None, out: Path | None) -> Result:
    with _side(first, store_folder) as (a, of_a), _side(second, store_folder) as (b, of_b):
        found = compare(a, b)
    home, name = of_b or of_a or store_folder or USUAL_STORE, f"{a.card.run}..{b.card.run}"
    folder.claim(out := out or home / "comparisons" / name, name, home)
    write_views(result := Result(out, {"format": SUMMARY_FORMAT, "run": name, "exit_code": Exit.DONE, **found}))
    return result


@contextmanager
def _side(reference: str, store_folder: Path | None) -> Iterator[tuple[Side, Path | None]]:
    if Path(reference).is_file():
        yield Side(read_baseline(Path(reference), "nor a run's folder"), None), None
        return
    with find_run(reference, store_folder) as (store, run):
        side = Side(
            Scorecard.of(run, store), lambda place, judge: lines_of(store.repeats_at(run, place)[0], [judge])[0]
        )
        yield side, store.folder
