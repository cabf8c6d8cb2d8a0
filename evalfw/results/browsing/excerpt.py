"""Chooses the lines that an offline page holds."""

from collections import deque
from collections.abc import Iterator

from pydantic_core import from_json, to_json

from evalfw.results.browsing.listing import Found, Listing, Listings, Texts, placed
from evalfw.results.browsing.shown import LARGEST_WHOLE_CASE, shortened
from evalfw.results.sections import Json

MOST_LINES = 5000
MOST_BYTES = 12_000_000


class Excerpt:
    """Each job's judges and offered selections take their worst rows in turn, until the page is full."""

    def __init__(self, listings: Listings) -> None:
        self._listings = listings
        self._taken: dict[int | None, set[int]] = {job: set() for job in listings}
        self._texts: Texts = {}

    def lines(self) -> Iterator[bytes]:
        queues = deque(queue for job, listing in self._listings.items() for queue in _queues(job, listing))
        count = size = 0
        while queues and count < MOST_LINES:
            queue = queues.popleft()
            if (found := next((each for each in queue if each.row not in self._taken[each.job]), None)) is None:
                continue
            listing = self._listings[found.job]
            line = listing.line(found.row, self._texts)
            if len(line) > LARGEST_WHOLE_CASE:
                line = to_json(shortened(from_json(line)) | {"is_cut": True})
            if size + len(line) <= MOST_BYTES:
                count += 1
                size += len(line)
                self._taken[found.job].add(found.row)
                queues.append(queue)
                yield placed(line, listing, found)

    def json(self) -> Json:
        """Once the lines have been taken: their instructions, and those of them that are in each selection."""
        members = [
            {
                key: [(row, rank) for row, rank in rows if row in self._taken[job]]
                for key, rows in listing.selections.items()
            }
            for job, listing in self._listings.items()
        ]
        return {"texts": self._texts, "members": members}


def _queues(job: int | None, listing: Listing) -> Iterator[Iterator[Found]]:
    by_judge: dict[str, list[int]] = {}
    for row, judge in enumerate(listing.columns.judges):
        by_judge.setdefault(judge, []).append(row)
    offered = [each.rows for each in listing.selections.values() if each.is_offered]
    for rows in [*offered, *by_judge.values()]:
        worst_first = sorted(rows, key=listing.columns.merits.__getitem__)[:MOST_LINES]
        yield iter([Found(job, row) for row in worst_first])
