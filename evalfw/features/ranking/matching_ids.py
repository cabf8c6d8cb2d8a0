"""Notices when a search's hits cannot be matched to its qrels, which would otherwise pass for an nDCG of 0."""

from collections.abc import Iterator

from evalfw.features.ranking.grading import ranking_of
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.results.sections import Section
from evalfw.store import Run, Store

_NO_HITS = (
    "There are qrels, but the target's results have no hits, and no passages with ids. "
    "Say where they are with target.hits=PATH or target.context=PATH."
)


class Mismatch(Section):
    text: str
    is_error: bool

    def problems(self) -> Iterator[str]:
        if self.is_error:
            yield self.text

    def notes(self) -> Iterator[str]:
        if not self.is_error:
            yield self.text


def find_mismatch(run: Run, store: Store) -> Mismatch | None:
    """A hit that is graded for any query at all shows that the ids are written alike."""
    hits: dict[str, None] = {}
    graded: dict[str, None] = {}
    has_answers = has_lists = False
    for record in store.records(run):
        ranking, qrels = ranking_of(record), record.case.qrels or {}
        hits |= dict.fromkeys(ranking)
        graded |= dict.fromkeys(qrels)
        if any(hit in graded for hit in ranking) or any(document in hits for document in qrels):
            return None
        if output := record.output:
            has_lists = has_lists or output.hits is not None or output.context == []
            has_answers = has_answers or output.value is not None
    if hits and graded:
        return mismatch_of_ids(list(hits), list(graded), is_filled=run.section(RetrievalSettings).fill is not None)
    return Mismatch(_NO_HITS, is_error=True) if has_answers and not has_lists else None


def mismatch_of_ids(hits: list[str], graded: list[str], *, is_filled: bool) -> Mismatch:
    by_form = {_loosely(document): document for document in graded}
    alike = next((hit for hit in hits if _loosely(hit) in by_form), None)
    hit, document = (alike, by_form[_loosely(alike)]) if alike else (hits[0], graded[0])
    text = (
        f"None of the hits is in the qrels: a hit's id is {hit!r:.80}, and one in the qrels is {document!r:.80}. "
        "Write them alike in both, or name the field that has the id with target.id_field."
    )
    # A judge that fills in for the qrels can grade a ranking that is wholly new.
    return Mismatch(text, is_error=alike is not None or not is_filled)


def _loosely(document: str) -> str:
    return document.casefold().removesuffix(".0").lstrip("0")
