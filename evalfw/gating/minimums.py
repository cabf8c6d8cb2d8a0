"""Which measures a gate holds to a minimum, and whether this run can have them at all."""

from evalfw.core.errors import ConfigError, suggest
from evalfw.measuring.measures import QRELS, Measure, Measurer
from evalfw.stats.ranking import NEEDING_A_POOL
from evalfw.store import Run

_OF_PAIRS = ("win_rate", "position_consistency")
_OF_LABELS = ("kappa", "corrected_pass_rate")


def minimums(run: Run, measurer: Measurer) -> dict[Measure, float]:
    gate, found = measurer.gate, {}
    for name in gate.judges.keys() - run.judges.keys():
        raise ConfigError(f"gate.judges.{name}: this run has no judge named {name!r}. {suggest(name, run.judges)}")
    for name, minimum in gate.minimums.items():
        judges = [judge for judge, grading in run.judges.items() if name not in _OF_PAIRS or grading.is_pairwise]
        if Measure(QRELS, name) in measurer.bounds:
            found[Measure(QRELS, name)] = minimum
        elif not judges:
            raise ConfigError(f"gate.{name} is set, but this run has no judge that gives it.")
        else:
            found |= {Measure(judge, name): minimum for judge in judges}
    for judge, own in gate.judges.items():
        found |= {Measure(judge, name): minimum for name, minimum in own.minimums.items()}
    for measure, minimum in found.items():
        _check(measure, minimum, run, measurer)
    return found


def refuse_sure_passes(run: Run, measurer: Measurer) -> None:
    """A check that no outputs could fail. One judge may still be let off a common minimum with one at the floor."""
    gate, wanted = measurer.gate, minimums(run, measurer)
    at_floor = [
        measure
        for measure, minimum in wanted.items()
        if measure.name != "kappa" and minimum <= measurer.bounds.get(as_measured(measure), (0, 1))[0]
    ]
    for measure in at_floor:
        is_let_off = measure.judge in gate.judges and gate.minimums.get(measure.name, wanted[measure]) > wanted[measure]
        if not is_let_off or (len(at_floor) == len(wanted) and not gate.baseline):
            raise ConfigError(
                f"The gate's minimum for {measure} is {wanted[measure]:g}, the lowest value that there is, "
                "so it could never fail. Raise it, or leave it out."
            )
    for measure in wanted:
        grading = run.judges.get(measure.judge)
        if grading and measure.name.endswith("pass_rate") and grading.threshold <= grading.low:
            raise ConfigError(
                f"The threshold of {measure.judge} is the lowest score on its scale, so every score passes "
                f"and the gate on its pass rate could never fail. Raise judge.{measure.judge}.threshold."
            )


def as_measured(measure: Measure) -> Measure:
    return Measure(measure.judge, "mean") if measure.name == "win_rate" else measure


def _check(measure: Measure, minimum: float, run: Run, measurer: Measurer) -> None:
    if measure.name in _OF_LABELS:
        return
    if measure.name.startswith(NEEDING_A_POOL) and measure.judge != QRELS:
        raise ConfigError(
            f"A gate on {measure.name} needs dataset.qrels: a run's own hits cannot show what it missed. "
            "A judge's grades give sdcg@K, precision@K and mrr."
        )
    if measure.name in _OF_PAIRS and (
        not run.judges[measure.judge].is_pairwise or as_measured(measure) not in measurer.bounds
    ):
        raise ConfigError(f"A gate on {measure.name} needs a pairwise judge, which {measure.judge} is not.")
    low, high = measurer.bounds[as_measured(measure)]
    if not low <= minimum <= high:
        raise ConfigError(
            f"The gate's minimum for {measure}, {minimum:g}, is outside its scale, {low:g} to {high:g}. "
            f"Set one for this judge alone with gate.judges.{measure.judge}.{measure.name}."
        )
