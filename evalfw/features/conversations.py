"""Reads the rows that a live app is to play as conversations, and checks them before anything is spent."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from evalfw.core.errors import ConfigError
from evalfw.core.job import Job
from evalfw.core.protocols import Table
from evalfw.core.records import Case
from evalfw.core.settings import Columns
from evalfw.core.text import as_number, fold, is_blank
from evalfw.engine.hooks import DatasetReading, Preparation
from evalfw.pieces.datasets.columns import USUAL_NAMES
from evalfw.pieces.datasets.turns import GOAL, TURNS, turns_in
from evalfw.pieces.formats.trec import columns_named

_MAY_BE_SEVERAL = re.compile(r"^\[|[\n|]")


class Conversations(Preparation):
    def selection_key(self, job: Job) -> object:
        return _has_user(job)

    def columns(self, chosen: Columns, job: Job, table: Table) -> Columns:
        """With no other input, the turns or the goal are what a case asks."""
        taken = {fold(column) for column in chosen.named().values()}
        if chosen.input or any(fold(each) not in taken for each in columns_named(table, USUAL_NAMES["input"])):
            return chosen
        found = columns_named(table, (GOAL, TURNS) if _has_user(job) else (TURNS, GOAL))
        if found and fold(found[0]) == GOAL and job.target.type != "recorded" and not _has_user(job):
            raise ConfigError(
                f"{table.name} has a goal but no input. For a simulated user to pursue it, set target.user.model. "
                f"To send the goal itself to the app, set dataset.columns.input={found[0]}."
            )
        return chosen.model_copy(update={"input": found[0]}) if found else chosen

    def select(self, cases: Iterable[Case], reading: DatasetReading) -> Iterable[Case]:
        if _has_user(reading.job) and not columns_named(reading.table, (GOAL,)):
            raise ConfigError(
                f"target.user pursues each row's goal, but {reading.table.name} has no column named goal."
            )
        return _checked(cases, reading) if columns_named(reading.table, (TURNS, GOAL)) else cases


def _has_user(job: Job) -> bool:
    return dict(job.target).get("user") is not None


def _checked(cases: Iterable[Case], reading: DatasetReading) -> Iterator[Case]:
    are_turns_the_input = fold(reading.columns.get("input", "")) == TURNS
    for case in cases:
        where = f"{reading.table.name}, case {case.id}"
        turns = None if reading.has_outputs else _turns_of(case, where, is_required=are_turns_the_input)
        if turns:
            reading.counts["played turn by turn:"] += 1
            yield replace(case, input=turns if are_turns_the_input else case.input, extra=case.extra | {TURNS: turns})
        elif _has_user(reading.job) and is_blank(case.extra.get(GOAL)):
            raise ConfigError(f"{where}: the goal is empty, and target.user needs it. Fill it in or drop the row.")
        else:
            yield case


def _turns_of(case: Case, where: str, *, is_required: bool) -> list[str] | None:
    """None for a row that is a single question, as where a column of this name only counts turns."""
    cell = case.extra.get(TURNS)
    if is_blank(cell) or (as_number(cell) is not None and not is_required):
        return None
    if turns := turns_in(cell):
        return turns
    if turns is None and isinstance(cell, str) and not _MAY_BE_SEVERAL.search(cell.strip()):
        return [cell]
    example = '["Where is my order?", "It is number 17."]'
    raise ConfigError(f"{where}: its turns should be a list of what the user says, such as {example}.")
