"""Measures how well a judge agrees with people, and how well people agree with each other."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations

import numpy as np

from evalfw.features.calibration.agreement import (
    Agreement,
    AmongPeople,
    Behind,
    Confusion,
    Figures,
    LeftOut,
    against_people,
)
from evalfw.features.calibration.columns import CORNERS, AgreementColumns
from evalfw.features.calibration.fitting import fit_judge
from evalfw.features.calibration.scores import LabelledScores
from evalfw.pieces.judges.pairwise import WINNERS
from evalfw.results.sections import Selection
from evalfw.results.spots import Spot, Spots
from evalfw.results.stopping import widened
from evalfw.stats import agreement
from evalfw.stats.means import Estimate, mean_of
from evalfw.stats.resampling import Array, Statistic, resample

type Estimates = dict[str, Estimate | None]

_CORRELATIONS = ("kappa", "scale_kappa", "weighted_kappa", "alpha", "spearman")


def measure_agreement(scores: LabelledScores, columns: AgreementColumns, bar: float, *, is_the_aim: bool) -> Agreement:
    """Among `columns.verdicts`, those of the outputs that fitted the threshold in use become cross-validated ones."""
    judge = scores.source.judge
    split = len({entry.key for entry in columns.split}.difference(entry.key for entry in columns.entries))
    left_out = LeftOut(
        len(scores.quoted), len(scores.learned_from), len({entry.key for entry in scores.forfeited} - scores.quoted)
    )
    if not columns:
        conclusion = columns.conclude(None, bar)
        behind = _behind(scores, columns)
        return Agreement(judge, 0, split, conclusion, is_the_aim=is_the_aim, left_out=left_out, behind=behind)
    run = scores.run
    fit = fit_judge(columns, bar) if is_the_aim and not run.settled else None
    is_cross_validated = cross_validate(columns, bar, is_the_aim=is_the_aim)
    figures = columns.figures_of_scored(columns.verdicts)
    deciding = columns.figures(columns.verdicts) if columns.forfeited else figures
    deciding = Figures(widened(deciding.accuracy, run, (0, 1)), widened(deciding.kappa, run, (-1, 1)))
    kinds, counts = np.unique(columns.truths, return_counts=True)
    estimates = {"accuracy": figures.accuracy, "kappa": figures.kappa}
    estimates["commonest_answer"] = columns.share(columns.truths == kinds[counts.argmax()])
    if columns.is_pairwise:
        estimates |= _of_orders(columns)
    else:
        estimates |= _of_passes(columns) | _on_the_scale(columns)
    estimates = {
        name: widened(estimate, run, (-1, 1) if name in _CORRELATIONS else (0, 1))
        for name, estimate in estimates.items()
    }
    usd_per_1000 = _usd_per_1000(columns)
    if columns.info.band:  # A calibration asks both members of a cascade, so only the fit knows its usual cost.
        usd_per_1000 = fit.usd_per_1000_now if fit else None
    return Agreement(
        judge=judge,
        labels=len(columns.distinct_truths),
        split=split,
        conclusion=columns.conclude(deciding.kappa, bar),
        deciding=deciding,
        left_out=left_out,
        optimism=columns.optimism,
        is_the_aim=is_the_aim,
        estimates={name: estimate for name, estimate in estimates.items() if estimate},
        confusions=_confusions(judge, columns),
        behind=_behind(scores, columns),
        people=_among_people(columns),
        disagreements=scores.disagreements(),
        fitted=fit.fitted if fit else None,
        is_cross_validated=is_cross_validated,
        usd_per_1000=usd_per_1000,
    )


def cross_validate(columns: AgreementColumns, bar: float, *, is_the_aim: bool) -> bool:
    """Replaces the verdicts on the outputs that fitted the threshold or the band, and says whether it could."""
    if columns.info.band and not is_the_aim:
        return False
    fitted_on = columns.info.fitted_on
    seen = [row for row, entry in enumerate(columns.entries) if entry.key in fitted_on]
    if refit := fit_judge(AgreementColumns(columns.info, [columns.entries[row] for row in seen]), bar):
        columns.verdicts[seen] = refit.verdicts
    return refit is not None


def _usd_per_1000(columns: AgreementColumns) -> float | None:
    prices = [entry.price_usd for entry in columns.entries]
    return None if None in prices else 1000 * float(np.mean(np.array(prices)))


def _of_passes(columns: AgreementColumns) -> Estimates:
    return {
        "good_passed": columns.share(columns.verdicts, columns.is_good),
        "bad_caught": columns.share(~columns.verdicts, ~columns.is_good),
        "auc": resample(agreement.auc, [columns.scores, columns.is_good], columns.clusters, CORNERS),
    }


def _on_the_scale(columns: AgreementColumns) -> Estimates:
    def between(statistic: Statistic, scores: Array, labels: Array) -> Estimate | None:
        return resample(statistic, [scores, labels], columns.clusters, CORNERS)

    found = {"spearman": between(agreement.spearman, columns.scores, columns.labels)}
    if None in columns.label_bounds:
        return found | {"alpha": between(agreement.ordinal_alpha, columns.verdicts, columns.is_good)}
    if not columns.share_a_scale:  # Levels of two scales cannot be equal.
        return found | {"weighted_kappa": between(agreement.weighted_kappa, columns.scores, columns.labels)}
    rounded = columns.to_levels(columns.scores), columns.to_levels(columns.labels)
    found["weighted_kappa"] = between(agreement.weighted_kappa, *rounded)
    found["alpha"] = between(agreement.ordinal_alpha, *rounded)
    if columns.levels:
        found["scale_kappa"] = between(agreement.kappa, *rounded)
    return found


def _of_orders(columns: AgreementColumns) -> Estimates:
    """A pair with an empty output was decided with no call, and the same in both orders."""
    if columns.info.kind != "pairwise":
        return {}
    right = []
    for entry, label in zip(columns.entries, columns.labels, strict=True):
        in_each_order = [part.score for part in entry.parts[:2]] or [entry.score]
        right.append(np.mean([score == label for score in in_each_order]))
    return {"order_accuracy": columns.share(np.array(right))}


def _among_people(columns: AgreementColumns) -> AmongPeople | None:
    """Two people count only if they share many outputs: one who breaks ties sees only the hard ones."""
    shared = defaultdict(list)
    for entry, opinions in columns.everyone():
        for (one, first), (other, second) in combinations(sorted(opinions.by.items()), 2):
            said = (first.share, second.share) if columns.is_pairwise else (first.passed, second.passed)
            shared[one, other].append((*said, entry.cluster))
    if not shared:
        return None
    most = max(map(len, shared.values()))
    counted = {people: rows for people, rows in shared.items() if 2 * len(rows) >= most}
    firsts, seconds, clusters = np.array([row for rows in counted.values() for row in rows], float).T
    return AmongPeople(
        who=sorted({person for people in counted for person in people}),
        pairs=len(firsts),
        accuracy=mean_of((firsts == seconds).tolist(), clusters.astype(int).tolist()),
        kappa=resample(agreement.kappa, [firsts, seconds], clusters, CORNERS),
    )


def _confusions(judge: str, columns: AgreementColumns) -> dict[str, Confusion]:
    def confusion(kind: str, judged: Array, said: Array, levels: dict[str, float]) -> Confusion:
        def cell(row: float, column: float) -> Selection:
            members = np.flatnonzero((said == row) & (judged == column))
            key = f"{judge}:{kind}:{names[row]}:{names[column]}"
            title = f"People: {names[row]}; {judge}: {names[column]}"
            return Spots(columns.entries[each].spot for each in members).selection(key, title, judge)

        names = {level: name for name, level in levels.items()}
        return Confusion(list(names.values()), [[cell(row, column) for column in names] for row in names])

    if columns.is_pairwise:
        return {"confusion": confusion("matrix", columns.verdicts, columns.labels, WINNERS)}
    found = {"confusion": confusion("matrix", columns.verdicts, columns.is_good, {"fail": 0, "pass": 1})}
    if columns.share_a_scale and len(columns.levels) > 2:
        scores, labels = columns.to_levels(columns.scores), columns.to_levels(columns.labels)
        found["scale_confusion"] = confusion("scale", scores, labels, columns.levels)
    return found


def _behind(scores: LabelledScores, columns: AgreementColumns) -> Behind:
    """The counts of what is left out are of labels, so one result stands for an output that was repeated."""
    judge = scores.source.judge

    def selection(key: str, title: str, spots: Iterable[Spot], *, is_offered: bool = False) -> Selection:
        return Spots(sorted(spots)).selection(f"{judge}:{key}", f"{title} ({judge})", judge, is_offered=is_offered)

    wrong = [columns.entries[row].spot for row in np.flatnonzero(columns.verdicts != columns.truths)]
    disagreeing = against_kappa = against_people(judge, Spots(wrong), agrees=False)
    if columns.forfeited:
        spots = [*wrong, *(entry.spot for entry in columns.forfeited.entries)]
        against_kappa = selection("against-kappa", "Disagreements, errors and quoted outputs", spots, is_offered=True)
    errors = {entry.key: entry.spot for entry in reversed(scores.forfeited) if entry.key not in scores.quoted}
    first = scores.first_spots
    return Behind(
        disagreeing=disagreeing,
        against_kappa=against_kappa,
        split=selection("split", "People are split", (entry.spot for entry in columns.split)),
        quoted=selection("quoted", "Quoted in the rubric", (first[key] for key in scores.quoted)),
        learned_from=selection("learned-from", "Learned from", (first[key] for key in scores.learned_from)),
        errors=selection("labelled-errors", "Errors on labelled outputs", errors.values()),
    )
