"""Compares two stored runs, by their scores or with a pairwise judge."""

from collections.abc import Sequence

from evalfw.commands.settings import composer
from evalfw.commands.words import sets_any, split_folder
from evalfw.core.errors import ConfigError
from evalfw.engine.progress import Progress
from evalfw.features.comparison.dataset import WEIGHT
from evalfw.results.lookup import find_input_run
from evalfw.workflows.compare import compare_scores
from evalfw.workflows.evaluate import evaluate
from evalfw.workflows.recap import Recap


async def compare_runs(first: str, second: str, words: Sequence[str], progress: Progress) -> Recap:
    if sets_any(words, "judge="):
        dataset = ["dataset=runs", f"dataset.a={first}", f"dataset.b={second}"]
        spec = composer().sweep([*dataset, *words])
        with find_input_run(second, spec.jobs[0].job.store) as (_, later):
            if "weight" in later.dataset.columns:
                spec = composer().sweep([*dataset, f"dataset.columns.weight={WEIGHT}", *words])
        if not any(leaf.type == "pairwise" for judge in spec.jobs[0].job.judge.values() for leaf in judge.leaves()):
            raise ConfigError(
                "Only a pairwise judge compares two outputs. For another judge, use `evalfw rejudge` on each run, "
                "and compare the new runs."
            )
        return await evaluate(spec, progress)
    store_folder, words = split_folder("store", words)
    out, words = split_folder("out", words)
    if words:
        raise ConfigError(f"compare reads stored scores, so {words[0]} would change nothing. It takes store= and out=.")
    return compare_scores(first, second, store_folder, out)
