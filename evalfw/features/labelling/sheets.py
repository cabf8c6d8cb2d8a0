"""Labels in a spreadsheet, which goes out empty and comes back filled in."""

import time
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evalfw.core.errors import ConfigError
from evalfw.core.fields import field_text
from evalfw.core.files import checksum
from evalfw.core.protocols import Row
from evalfw.core.text import as_text, fold
from evalfw.features.labelling.form import Answer, Form
from evalfw.features.labelling.queue import Draw
from evalfw.features.labelling.session import LabelSession
from evalfw.pieces.formats import read_table
from evalfw.pieces.formats.writing import write_sheet
from evalfw.store.labels import GivenLabel, LabelStore, person

# A letter in front keeps a spreadsheet from taking a key for a number, and says how the row was drawn.
_MARKS = {Draw.RANDOM: "r", Draw.DIFFERENCE: "c", Draw.PICKED: "d"}
_CANNOT_TELL = "?"
_UNNAMED = "sheet"
_LONG_CELL = 5000
"""In letters. A cell holds only the start of a very long text."""
_MOST_RUBRIC_ROWS = 15
_NOTE_COLUMNS = ("note", "notes", "comment", "comments")


@dataclass
class FilledSheet:
    labels: list[GivenLabel] = field(default_factory=list)
    notes_without_label: list[str] = field(default_factory=list)
    """The places of those rows."""


def write_sample(session: LabelSession, path: Path, size: int) -> int:
    form, mark = session.queue.form, _MARKS[session.queue.draw]
    items = {mark + key: session.queue.item(key).row for key in session.progress().waiting[:size]}
    if not items:
        raise ConfigError("Every output has a label. For a second opinion, add --by NAME.")
    columns = list({name: None for fields in items.values() for name in fields})
    asked = (
        f"Under label, write one of: {', '.join(form.choices)}; or {_CANNOT_TELL} if you cannot tell. Skip no row. "
        "For remarks, add a column named note."
    )
    titles = [[text] for text in [*_rubric_lines(form), form.pass_mark, asked]]
    rows = (
        [key, *(_readable(name, fields.get(name)) for name in columns), None, None] for key, fields in items.items()
    )
    write_sheet(path, [*titles, ["key", *columns, "label", "by"], *rows])
    return len(items)


def _rubric_lines(form: Form) -> list[str]:
    """Many lines go into one cell, since a sheet's header is looked for only among its first rows."""
    lines = []
    for members, text, meanings in form.rubrics:
        whose = f"{form.judge} ({', '.join(members)})" if members else form.judge
        lines += [f"{whose}: {text}", *(f"{point}: {meaning}" for point, meaning in meanings)]
    return lines if len(lines) <= _MOST_RUBRIC_ROWS else ["\n".join(lines)]


def read_sheet(session: LabelSession, label_store: LabelStore, path: Path, by: str | None) -> FilledSheet:
    """All of a sheet's labels, or an error about the first that cannot be taken. They date from when it was saved."""
    table = read_table(str(path), "label", expected=("key", "label", "by"))
    if not {"key", "label"} <= set(map(fold, table.columns)):
        raise ConfigError(f"{path} needs the columns key and label, as `evalfw label --sheet` writes them.")
    rows = [
        Row(place, {fold(column): as_text(value).strip() for column, value in values.items()})
        for place, values in table.rows
    ]
    saved_at = min(path.stat().st_mtime, time.time())
    source = checksum(path)[:16]
    known = set(session.queue.keys)
    sheet = FilledSheet()
    first_answers: dict[tuple[str, str], tuple[str, str | None]] = {}
    for place, cells in rows:
        note = "\n".join(filter(None, map(cells.get, _NOTE_COLUMNS))) or None
        if not cells["label"]:
            if note:
                sheet.notes_without_label.append(place)
            continue
        if (key := _key_in(cells)) not in known:
            advice = "Is it of another run?"
            if _draw_in(cells) is Draw.DIFFERENCE:
                advice = "It was drawn for two runs, so name both of them: evalfw label A B --import FILE."
            raise ConfigError(
                f"{path}, {place}: {session.queue.title} has no output with the key {cells['key']!r}. {advice}"
            )
        written = _answer(cells["label"], session, f"{path}, {place}")
        label = session.as_label(key, Answer(written, note), cells.get("by") or by or _UNNAMED, _draw_in(cells))
        first_place, first = first_answers.setdefault((key, person(label.by)), (place, written))
        if first != written:
            raise ConfigError(f"{path}, {place}: {label.by} gave this output another label at {first_place}.")
        sheet.labels.append(replace(label, at=saved_at, source=source))
    if not sheet.labels:
        raise ConfigError(f"{path} has nothing in its label column.")
    _check_order([row for row in rows if _key_in(row.values) in known], session, path)
    _check_outputs([row for row in rows if row.values["label"]], session, path)
    if not by:
        _check_unnamed(sheet.labels, label_store, path)
    return sheet


def _key_in(cells: dict[str, str]) -> str:
    return cells["key"][1:].lower()


def _draw_in(cells: dict[str, str]) -> Draw:
    return next((draw for draw, mark in _MARKS.items() if cells["key"].lower().startswith(mark)), Draw.PICKED)


def _answer(written: str, session: LabelSession, where: str) -> str | None:
    form = session.queue.form
    if written in (_CANNOT_TELL, "？"):
        return None
    for name in form.choices:
        if form.scale.value_of(name) == form.scale.value_of(written):
            return name
    raise ConfigError(f"{where}: the label {written!r} is not one of: {', '.join(form.choices)}, {_CANNOT_TELL}.")


def _check_order(rows: list[Row], session: LabelSession, path: Path) -> None:
    """Sorting only some of the columns puts an output, and the label that was given for it, beside another's key."""
    shown = [session.queue.item(_key_in(row.values)).row for row in rows]
    for column in ("input", "output"):
        expected = [_readable(column, fields.get(column)).split() for fields in shown]
        texts = set(map(tuple, expected))
        for (place, cells), own in zip(rows, expected, strict=True):
            found = cells.get(column, "").split()
            if cells["label"] and found and found != own and tuple(found) in texts:
                raise ConfigError(
                    f"{path}, {place}: its {column} belongs to another row's key. Were only some columns sorted?"
                )


def _check_outputs(rows: list[Row], session: LabelSession, path: Path) -> None:
    """Someone who corrects an output and then passes it has not labelled what was judged."""
    for place, cells in rows:
        judged = _letters(_readable("output", session.queue.item(_key_in(cells)).row.get("output")))
        found = _letters(cells.get("output", ""))
        is_cut_short = len(found) > _LONG_CELL and judged.startswith(found[:_LONG_CELL])
        # A spreadsheet rewrites numbers and dates by itself.
        if found and found != judged and not is_cut_short and not judged.isdecimal():
            raise ConfigError(
                f"{path}, {place}: its output has been changed, so the label may not be about what the app gave. "
                "If it is, empty that output's cell. A correction can go in a column named note."
            )


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _check_unnamed(labels: list[GivenLabel], label_store: LabelStore, path: Path) -> None:
    """Unnamed labels that differ from earlier ones could be a correction, or a second person's."""
    stored = (each for given in label_store.by_key(labels[0].judge).values() for each in given)
    before = {each.key: each.written for each in stored if each.by == _UNNAMED}
    changed = [each for each in labels if each.by == _UNNAMED and before.get(each.key, each.written) != each.written]
    if changed:
        raise ConfigError(
            f"{path} differs from an earlier sheet on {len(changed):,} labels. "
            f"If it corrects them, add --by {_UNNAMED}; if it is another person's, add --by NAME."
        )


def _readable(name: str, value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {as_text(item)}" for key, item in value.items())
    return field_text(name, value)
