"""What a label can be given for: one output of a case, or one hit of a search."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from evalfw.core.fields import field_value
from evalfw.core.judging import parts_of
from evalfw.core.records import Case, Judgment, Output
from evalfw.core.text import digest, normalised
from evalfw.pieces.datasets.results import LABEL_KEY
from evalfw.store import JudgeInfo, Record

USUAL_FIELDS = ("input", "reference", "context", "output", "output_b")


class Item(NamedTuple):
    case: Case
    output: Output
    judgment: Judgment
    needs: Sequence[str]
    rank: int = 1

    @property
    def key(self) -> str:
        return content_key(self.case, self.output, self.needs)

    @property
    def row(self) -> dict[str, Any]:
        """All that its key is made of. The other columns may be private, or give the judge's verdict away."""
        fields = {name: field_value(name, self.case, self.output) for name in [*USUAL_FIELDS, *self.needs]}
        return {name: value for name, value in fields.items() if value is not None}


def items_of(record: Record, judge: str, info: JudgeInfo) -> Iterator[Item]:
    if record.output:
        parts = zip(parts_of(record.output), record.latest(judge), strict=True)
        for rank, ((output, _), judgment) in enumerate(parts, start=1):
            yield Item(record.case, output, judgment, info.needs, rank)


def content_key(case: Case, output: Output, needs: Iterable[str]) -> str:
    """Of the usual fields, and any others that the judge `needs`. A row with no text is known by its other columns."""
    if key := case.extra.get(LABEL_KEY):
        return str(key)
    texts = [normalised(each) for each in (case.input, output.value, case.output_b, case.reference)]
    texts += map(normalised, output.context_for(case) or ())
    others = [normalised(field_value(name, case, output)) for name in sorted(needs) if name not in USUAL_FIELDS]
    return digest([texts, others] if any(texts) else [case.id, case.extra])[:16]
