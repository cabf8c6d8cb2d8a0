"""Tests whether a run has dropped from its baseline."""

from collections.abc import Sequence
from dataclasses import replace

from evalfw.features.comparison.case_scorer import CaseScorer
from evalfw.features.comparison.pairing import Pairing
from evalfw.features.comparison.scorecard import Scorecard, has_source
from evalfw.features.comparison.scorecard_file import parse_scorecard
from evalfw.features.comparison.unjudged import pairs_if_relevant, shared_judge, unjudged_shares
from evalfw.features.comparison.unscored import Unscored
from evalfw.features.gate.abstentions import count_abstentions_as_fails
from evalfw.features.gate.checks import DropCheck, UnjudgedHits
from evalfw.features.ranking.metrics import QRELS, is_ranking
from evalfw.results.metrics import Metric, MetricCatalogue, leading_metric
from evalfw.results.reducers import Pair
from evalfw.results.scores import ABSTENTION_RATE
from evalfw.stats.paired import Difference, holm
from evalfw.store import Run, Store

DROP_LEVEL = 0.04
"""The chance of failing a system that is no worse. It is under the promised 5%, as the test is an approximation."""
_GLARING_DROP = 0.5
"""A share of the scale. Few cases may leave such a drop unproven, but it is not let through."""


def baseline_of(run: Run, store: Store, catalogue: MetricCatalogue) -> Scorecard:
    assert run.baseline
    baseline = parse_scorecard(store.text(run.baseline))
    for judge in catalogue.failing_abstentions(run):
        count_abstentions_as_fails(baseline, judge)
    return baseline


def scorer_against(baseline: Scorecard, run: Run, store: Store, catalogue: MetricCatalogue) -> CaseScorer:
    metrics = catalogue.of(run, store, like=[metric.name for metric in baseline.metrics])
    return CaseScorer(run, store, metrics, errors_fail=True)


def tested_metrics(pairing: Pairing) -> list[Metric]:
    """Ranking metrics move together, and each further test weakens the rest, so only the leading one is tested."""
    leading = {leading_metric(pairing.metrics, judge) for judge in pairing.b.sources}
    tested = (metric for metric in pairing.metrics if metric.is_held_to_baseline or metric in leading)
    return [metric for metric in tested if any(pairing.pairs(metric))]


def covers_each_source(tested: Sequence[Metric], baseline: Scorecard) -> bool:
    """Whether the scores of each of the baseline's judges, and of its qrels, are tested."""
    scoring = {metric.judge for metric in tested if has_source(metric) and metric.name != ABSTENTION_RATE}
    return scoring == baseline.sources.keys()


def drops(pairing: Pairing, tolerance: float) -> list[DropCheck]:
    """Checks that fail only on evidence of a drop beyond the tolerance."""
    found = [compared for metric in tested_metrics(pairing) if (compared := pairing.compare(metric))]
    level = DROP_LEVEL / max(1, len(found))
    could_fail = {
        each.metric.judge
        for each in found
        if each.metric.name != ABSTENTION_RATE and _could_fail(pairing, each.metric, tolerance * each.scale, level)
    }
    gains = [pairing.improvement(each.metric, pairing.pairs(each.metric)) for each in found]
    p_values = holm([gain.p_of_drop(tolerance * each.scale) for each, gain in zip(found, gains, strict=True)])
    checks = []
    for compared, gain, p_value in zip(found, gains, p_values, strict=True):
        allowed = tolerance * compared.scale
        has_dropped = p_value <= DROP_LEVEL
        if (smallest := gain.smallest_drop(level)) is not None:
            smallest = min(compared.metric.span, smallest + allowed)
        is_cleared = _is_cleared(gain, compared.scale, allowed, could_fail=compared.metric.judge in could_fail)
        has_too_few_cases = not (has_dropped or is_cleared)
        check = DropCheck(compared, gain.estimate(), tolerance, p_value, smallest, has_dropped, has_too_few_cases)
        if compared.metric.judge == QRELS and is_ranking(compared.metric.name):
            check = _allowing_for_unjudged_hits(check, pairing, allowed, level)
        if check.passed and not check.unjudged:
            check = _allowing_for_unscored_cases(check, pairing, allowed, level)
        checks.append(check)
    return checks


def _allowing_for_unscored_cases(check: DropCheck, pairing: Pairing, allowed: float, level: float) -> DropCheck:
    """A pass must hold even if the baseline had the best value on each case that it could not score."""
    metric = check.compared.metric
    unscored = Unscored.of(pairing, metric)
    if not unscored.rows:
        return check
    gain = pairing.improvement(metric, unscored.filled_pairs(favours_b=False))
    if gain.p_of_drop(allowed) > level and _is_cleared(gain, check.compared.scale, allowed, could_fail=True):
        return check
    return replace(check, unscored=len(unscored.rows))


def _allowing_for_unjudged_hits(check: DropCheck, pairing: Pairing, allowed: float, level: float) -> DropCheck:
    """A hit that the qrels lack counts as useless, which can make a drop, or hide one if only this run's are filled."""
    metric = check.compared.metric

    def shows_drop(pairs: list[Pair]) -> bool:
        return pairing.improvement(metric, pairs).p_of_drop(allowed) <= level

    shares = unjudged_shares(pairing)
    if check.has_dropped:
        judge = shared_judge(pairing)
        if shares.b and not shows_drop(pairs_if_relevant(pairing, metric, judge=judge)):
            return replace(check, has_dropped=False, unjudged=UnjudgedHits(shares.b, judged_by=judge))
        return check
    is_only_run_filled = pairing.b.sources[QRELS].filled_by and not pairing.a.sources[QRELS].filled_by
    if is_only_run_filled and shares.a and shows_drop(pairs_if_relevant(pairing, metric, favours_b=False)):
        return replace(check, unjudged=UnjudgedHits(shares.a, are_baselines=True))
    if shares.a > shares.b:
        return replace(
            check, remark=f" (unjudged hits count as 0: {shares.a:.1%} of the baseline's, {shares.b:.1%} here)"
        )
    return check


def _could_fail(pairing: Pairing, metric: Metric, allowed: float, level: float) -> bool:
    """Whether a drop would show if the run had the worst value on every case."""
    at_worst = ((pair[0], metric.worst) if pair else None for pair in pairing.pairs(metric))
    return pairing.improvement(metric, at_worst).p_of_drop(allowed) <= level


def _is_cleared(gain: Difference, scale: float, allowed: float, *, could_fail: bool) -> bool:
    """For a metric on which no drop was shown: whether that says anything."""
    if gain.estimate()["low"] > -allowed:
        return True
    return could_fail and gain.value > -allowed - _GLARING_DROP * scale
