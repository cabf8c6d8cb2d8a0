"""A search's hits, and its judge's grades of them, in TREC's formats."""

from collections.abc import Iterator

from evalfw.features.ranking.grading import Grading, ranking_of
from evalfw.pieces.formats.trec import trec_id
from evalfw.store import Record, Run


def run_lines(run: Run, record: Record) -> Iterator[bytes]:
    """The score is made from the rank: other tools sort by it, and would break the search's own ties another way."""
    documents = dict.fromkeys(ranking_of(record))
    for rank, document in enumerate(documents, start=1):
        yield f"{trec_id(record.case.id)} Q0 {document} {rank} {len(documents) + 1 - rank} {run.id}\n".encode()


def qrels_lines(run: Run, grading: Grading, record: Record) -> Iterator[bytes]:
    grades = _with_the_gaps_filled(grading, record) if grading.fill else _by_first_judge(run, record)
    for document, grade in grades.items():
        yield f"{trec_id(record.case.id)} 0 {document} {grade}\n".encode()


def _with_the_gaps_filled(grading: Grading, record: Record) -> dict[str, int]:
    grades = (record.case.qrels or {}) | (grading.filled(record) or {})
    return {document: round(grade - grading.scale.low) for document, grade in grades.items()}


def _by_first_judge(run: Run, record: Record) -> dict[str, int]:
    """Grades are whole numbers: the gain on a scale of levels, and otherwise 1 for a pass."""
    judge, info = next(iter(run.judges.items()))
    return {
        trec_id(each.part): round(each.score - info.low) if info.levels else int(bool(each.passed))
        for each in record.latest(judge)
        if each.part is not None and each.score is not None
    }
