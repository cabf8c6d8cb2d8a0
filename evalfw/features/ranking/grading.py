"""The grade of each of a record's hits: from the qrels, or from the judge that fills their gaps."""

from evalfw.core.label_scale import LabelScale
from evalfw.core.records import Case, Hit
from evalfw.features.ranking.grade_scale import as_grade, scale_between, with_min_grade
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.features.ranking.stamps import Basis, text_hash
from evalfw.pieces.formats.trec import trec_id
from evalfw.store import Record, Run


def scale_of(run: Run) -> LabelScale:
    """Of its qrels. Version 0.1.0 stored none."""
    return run.qrels_scale or with_min_grade(scale_between(0, 1), run.section(RetrievalSettings))


def hits_of(record: Record) -> list[Hit]:
    """A search's hits, or else the documents that an app retrieved for its answer."""
    if record.output and record.output.hits is None:
        return [Hit(document, {}) for document in record.output.sources or ()]
    return record.hits


def ranking_of(record: Record) -> list[str]:
    """The ids of its documents, best first, as qrels write them."""
    return [trec_id(hit.id) for hit in hits_of(record)]


class Grading:
    def __init__(self, run: Run) -> None:
        self.scale = scale_of(run)
        self.fill = run.section(RetrievalSettings).fill
        self._judges = run.judges

    def covers(self, record: Record) -> bool:
        return record.trial is not None and (record.case.qrels is not None or self.fill is not None)

    def lacks_grade(self, case: Case, hit: Hit) -> bool:
        return trec_id(hit.id) not in (case.qrels or ()) or self.is_outdated(case, hit)

    def is_outdated(self, case: Case, hit: Hit) -> bool:
        """Whether the qrels' grade is a judge's, and the text or the judge has changed. A bare id shows no change."""
        if (written := case.judges_grades and case.judges_grades.get(trec_id(hit.id))) and hit.fields.keys() - {"id"}:
            then = Basis.parse(written)
            if self.fill is None:
                return then.text != text_hash(hit)
            return then.is_outdated_by(Basis.of(hit, self.fill, self._judges[self.fill]))
        return False

    def filled(self, record: Record) -> dict[str, float] | None:
        """By document. None if a hit that needs a verdict has none, which is not a grade of zero."""
        if self.fill is None:
            return {}
        info = self._judges[self.fill]
        grades: dict[str, float] = {}
        for judgment in record.latest(self.fill):
            if not judgment.status.is_final:
                return None
            if judgment.score is not None and judgment.part is not None:
                grade = as_grade(self.scale, info.share_of(judgment.score), passed=bool(judgment.passed))
                grades.setdefault(trec_id(judgment.part), grade)
        return grades
