"""People's grades in the qrels, as the labels that a judge of hits is measured against."""

from evalfw.core.label_scale import Label, LabelScale
from evalfw.core.records import Case, Output
from evalfw.features.ranking.grade_scale import judges_scale_if_shared, with_min_grade
from evalfw.features.ranking.grading import scale_of
from evalfw.features.ranking.qrels import read_qrels
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.pieces.formats.trec import trec_id
from evalfw.store import JudgeInfo, Run


def is_against_qrels(run: Run) -> bool:
    return run.mode in ("calibrate", "align") and bool(run.config["dataset"].get("qrels"))


def has_peoples_grades(case: Case) -> bool:
    return len(case.qrels or ()) > len(case.judges_grades or ())


def peoples_grade(case: Case, output: Output) -> float | None:
    """Of the one hit that `output` holds. A grade that a judge gave is no label."""
    if not (output.hits and case.qrels) or (document := trec_id(output.hits[0].id)) in (case.judges_grades or ()):
        return None
    return case.qrels.get(document)


def label_of_grade(grade: float, scale: LabelScale) -> Label | None:
    """TREC marks junk with a grade below the scale, which counts as the lowest."""
    return scale.read(max(scale.low, grade))


def label_scale_of_qrels(run: Run, judge: JudgeInfo) -> LabelScale:
    """On the judge's own scale, people pass a hit where it does, unless the file or a setting says otherwise."""
    settings, scale = run.section(RetrievalSettings), scale_of(run)
    qrels = read_qrels(str(run.settings.dataset.qrels), settings)
    if qrels.scale is None and judges_scale_if_shared(qrels.counts, judge):
        return with_min_grade(judge.as_label_scale, settings)
    return LabelScale() if (scale.low, scale.high, scale.threshold) == (0, 1, 1) else scale
