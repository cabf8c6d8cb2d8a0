"""How the judge agrees with everyone's labels of a run so far."""

from contextlib import closing
from pathlib import Path

from evalfw.features.calibration.correction import correct
from evalfw.features.calibration.familiar import Familiar
from evalfw.features.calibration.labels import LabelSource
from evalfw.features.calibration.scores import LabelledScores, with_clusters
from evalfw.results.blocks import Figure
from evalfw.store import Run, Store

_FEWEST_FOR_AGREEMENT = 5


def figures_of(run: Run, judge: str, store_folder: Path) -> list[tuple[str, str]]:
    """Titles and texts. It reads the whole run, and may be called on any thread."""
    scores = _read(run, judge, store_folder)
    entries = scores.of_new_outputs()
    if len({entry.key for entry in entries if entry.opinions}) < _FEWEST_FOR_AGREEMENT:
        return []
    from evalfw.features.calibration.columns import AgreementColumns  # It needs SciPy, which is slow to load.

    shown = {}
    if columns := AgreementColumns(scores.info, entries):
        figures = columns.figures(columns.verdicts)
        shown = {"Agreement": Figure(figures.accuracy, ".0%"), "Kappa": Figure(figures.kappa, ".2f")}
    if correction := correct(scores):
        rate = "win_rate" if scores.info.is_pairwise else "pass_rate"
        shown[f"Corrected {rate.replace('_', ' ')}"] = Figure(correction.corrected.get(rate), ".0%")
        shown["Corrected, all hits"] = Figure(correction.corrected.get("hit_pass_rate"), ".0%")
    return [(title, str(figure)) for title, figure in shown.items() if figure.estimate]


def _read(run: Run, judge: str, store_folder: Path) -> LabelledScores:
    with closing(Store(store_folder)) as store:
        scores = LabelledScores(run, LabelSource(run, judge, store_folder), Familiar(run, judge, store))
        for record, cluster in with_clusters(store.records(run)):
            scores.add(record, cluster)
    return scores
