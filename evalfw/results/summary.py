"""All that is known of a run, as a list of sections."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evalfw.core.errors import Exit
from evalfw.core.records import Status
from evalfw.results.blocks import Block, Blocks, Cases, Line
from evalfw.results.judges import JudgeSummary
from evalfw.results.layout import answers_about, commonest_errors, footer, in_places, score_table
from evalfw.results.sections import Answer, Chart, Highlight, Json, Place, Section, Selection, View, merged, present
from evalfw.results.spending import Spending
from evalfw.results.target import TargetSummary
from evalfw.store import Run

FORMAT = 1


class Summary(ABC):
    """What a command found, as the terminal and each file need it."""

    kind: str

    @property
    @abstractmethod
    def id(self) -> str: ...

    @property
    def exit_code(self) -> Exit:
        return Exit.DONE

    @property
    def runs(self) -> Sequence[RunSummary]:
        """Those whose cases it has."""
        return ()

    @property
    def warnings(self) -> Sequence[str]:
        return ()

    @abstractmethod
    def outcome(self) -> str:
        """In a few words."""

    @abstractmethod
    def json(self) -> Json: ...

    @abstractmethod
    def blocks(self, *, is_brief: bool = True) -> Blocks: ...

    def warnings_and_blocks(self, *, is_brief: bool = True) -> list[Block]:
        """For a page, which starts with the warnings."""
        return [*(Line(warning, "bad") for warning in self.warnings), *self.blocks(is_brief=is_brief)]

    @abstractmethod
    def answers(self) -> Sequence[Answer]: ...

    def charts(self) -> Sequence[Chart]:
        return ()

    def files(self) -> Sequence[tuple[str, Iterable[bytes]]]:
        """Beside its pages, each with its name."""
        return ()


@dataclass(frozen=True)
class RunSummary(Summary):
    run: Run
    store_folder: Path
    kind: str
    sections: tuple[Section, ...]

    def adding(self, *sections: Section) -> RunSummary:
        return replace(self, sections=(*self.sections, *sections))

    def replacing(self, old: Section, new: Section) -> RunSummary:
        return replace(self, sections=tuple(new if section is old else section for section in self.sections))

    def all[S: Section](self, kind: type[S]) -> list[S]:
        return [section for section in self.sections if isinstance(section, kind)]

    def find[S: Section](self, kind: type[S]) -> S | None:
        return next(iter(self.all(kind)), None)

    @property
    def id(self) -> str:
        return self.run.id

    @property
    def runs(self) -> Sequence[RunSummary]:
        return [self]

    @property
    def judges(self) -> dict[str, JudgeSummary]:
        return {judge.name: judge for judge in self.all(JudgeSummary)}

    @property
    def problems(self) -> list[str]:
        """Why the run is incomplete."""
        if self.run.status != "finished":
            return [self.run.stopped_by or "The run was interrupted."]
        return [problem for section in self.sections for problem in section.problems()]

    @property
    def has_errors(self) -> bool:
        """Whether the target or a judge failed on any case."""
        crashes = any(target.crashes.records for target in self.all(TargetSummary))
        return crashes or any(judge.with_errors for judge in self.judges.values())

    def cases_behind_problems(self) -> Cases | None:
        """For a run that was stopped, its errors, or else the cases that it did not reach."""
        if self.run.status == "finished":
            return next((each.cases_behind_problems() for each in self.sections if any(each.problems())), None)
        judges = self.judges.values()
        suspects = [*(each.any_errors for each in judges), *(each.by_status[Status.SKIPPED] for each in judges)]
        return next((Cases(each.key) for each in suspects if each.records), None)

    @property
    def warnings(self) -> list[str]:
        return [f"Incomplete: {problem}" for problem in self.problems]

    @property
    def exit_code(self) -> Exit:
        if self.problems:
            return Exit.INCOMPLETE
        return Exit.most_serious(section.exit_code() for section in self.sections)

    @property
    def spending(self) -> Spending:
        others = (Spending(each.cost_usd, each.calls) for each in (*self.run.other_charges, self.run.in_batches))
        return Spending.total([*(judge.spending for judge in self.judges.values()), *others])

    def notes(self) -> Iterator[str]:
        yield from self.run.notes
        if calls := self.run.unrecorded.calls:
            yield (
                f"The cost includes {calls:,} calls that were broken off. "
                "Each counts at its likely cost if unanswered, since the provider may still bill it."
            )
        if calls := self.run.in_batches.calls:
            yield f"The cost includes {calls:,} calls in batches that have given no verdict yet. A resume uses them."
        if calls := self.run.simulated_user.calls:
            yield f"The simulated user made {calls:,} of the model calls."
        for section in self.sections:
            yield from section.notes()

    def selections(self) -> list[Selection]:
        return [selection for section in self.sections for selection in section.selections()]

    def highlights(self) -> list[Highlight]:
        """Its main figures, starting with the one that its report leads with."""
        highlights = (highlight for section in self.sections for highlight in section.highlights())
        return sorted(highlights, key=lambda highlight: highlight.order)

    def outcome(self) -> str:
        return outcome_of(self.problems, self.sections)

    def json(self) -> Json:
        run, dataset = self.run, self.run.dataset
        head = present(
            format=FORMAT,
            run=run.id,
            mode=None if run.mode == "run" else run.mode,
            job=run.job if run.sweep else None,
            varied=run.varied or None,
            parent=run.parent,
            rejudges=run.rejudges,
            status=run.status,
            exit_code=self.exit_code,
            problems=self.problems,
            cases=dataset.size,
            repeats=run.repeats,
            seconds=round(run.seconds, 3),
        )
        about = {"digest": dataset.digest, "name": dataset.name, "columns": dataset.columns, "details": dataset.details}
        found = merged([{"dataset": about, "judges": {}}, *(section.json() for section in self.sections)])
        tail = {"notes": list(self.notes()), "store": str(self.store_folder), **run.provenance}
        return head | self.spending.json() | found | tail

    def blocks(self, *, is_brief: bool = True) -> Blocks:
        view = View(is_brief)
        if self.judges:
            yield score_table(["Judge"], [([name], self, name) for name in self.judges], is_sweep=False)
        placed = [(section.place, section.blocks(view)) for section in self.sections]
        placed.append((Place.ERRORS, commonest_errors([(view, self)])))
        yield from in_places([(Place.FOOTER, footer([self])), *placed])

    def answers(self) -> list[Answer]:
        return answers_about([self], self.problems, self.cases_behind_problems(), self.sections)

    def charts(self) -> list[Chart]:
        return [chart for section in self.sections for chart in section.charts()]


def outcome_of(problems: Sequence[str], sections: Sequence[Section]) -> str:
    if problems:
        return "Incomplete"
    return next(filter(None, (section.outcome() for section in sections)), "Finished, with no gate")
