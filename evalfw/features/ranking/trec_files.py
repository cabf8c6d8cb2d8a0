"""A search's hits, and its judge's grades of them, in TREC's formats."""

from collections.abc import Iterator

from evalfw.pieces.formats.trec import trec_id
from evalfw.store import Record, Run


def run_lines(run: Run, record: Record) -> Iterator[bytes]:
    """The score is made from the rank: other tools sort by it, and would break the search's own ties another way."""
    documents = dict.fromkeys(trec_id(hit.id) for hit in record.hits)
    for rank, document in enumerate(documents, start=1):
        yield f"{trec_id(record.case.id)} Q0 {document} {rank} {len(documents) + 1 - rank} {run.id}\n".encode()


def qrels_lines(run: Run, record: Record) -> Iterator[bytes]:
    """By the first judge. Grades are whole numbers: the gain on a scale of levels, and otherwise 1 for a pass."""
    judge, info = next(iter(run.judges.items()))
    judged = {trec_id(each.part): each for each in record.latest(judge) if each.part is not None}
    for document, judgment in judged.items():
        if judgment.score is not None:
            grade = round(judgment.score - info.low) if info.levels else int(bool(judgment.passed))
            yield f"{trec_id(record.case.id)} 0 {document} {grade}\n".encode()
