"""How much of a run has reached each tracker."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalfw.core.command_line import command_line
from evalfw.core.errors import Exit
from evalfw.results.blocks import Blocks, Line
from evalfw.results.sections import Json, Place, Section, View, as_json
from evalfw.results.summary import RunSummary


@dataclass(frozen=True)
class UploadStatus:
    uploaded: int
    complete: bool
    link: str | None = None
    error: str | None = None


class Uploads(Section):
    place = Place.FOOTER
    is_shown_in_sweeps = True

    by_tracker: dict[str, UploadStatus]
    total: int

    def json(self) -> Json:
        return {"trackers": as_json(self.by_tracker)}

    def exit_code(self) -> Exit:
        return Exit.DONE if all(status.complete for status in self.by_tracker.values()) else Exit.NOT_UPLOADED

    def blocks(self, view: View) -> Blocks:
        for name, status in self.by_tracker.items():
            if status.link or status.complete:
                place = f" at {status.link}" if status.link else ""
                yield Line(f"{name}: {status.uploaded:,} of {self.total:,} cases{place}")


def upload_problems(summary: RunSummary) -> Iterator[str]:
    for uploads in summary.all(Uploads):
        for name, status in uploads.by_tracker.items():
            if status.error:
                yield f"Not uploaded to {name}: {status.error}"
                sync = command_line("sync", summary.id, store=summary.store_folder)
                yield f"The results are saved. To send them: {sync}"
            elif not status.complete:
                yield f"The experiment in {name} stays open until the run is finished."
