"""Labels in files: a spreadsheet that goes out empty and comes back filled in, and a file of them all for git."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from evalfw.errors import ConfigError
from evalfw.judges.fields import field_text
from evalfw.labelling.desk import Desk
from evalfw.store.labels import GivenLabel, LabelBook
from evalfw.tables import read_table
from evalfw.tables.writing import write_sheet
from evalfw.text import as_text, fold, is_blank

# A letter in front keeps a spreadsheet from taking a key for a number, and says how the row was drawn.
_RANDOM, _DOUBTFUL = "r", "d"
_CANNOT_TELL = "?"
_UNNAMED = "sheet"


def write_sample(desk: Desk, path: Path, size: int) -> int:
    form, mark = desk.pile.form, _RANDOM if desk.pile.is_random else _DOUBTFUL
    items = {mark + key: desk.pile.item(key).row for key in islice(desk.waiting(), size)}
    if not items:
        raise ConfigError("Every output has a label. For a second opinion, add --by NAME.")
    columns = list({name: None for fields in items.values() for name in fields})
    asked = f"Under label, write one of: {', '.join(form.choices)}; or {_CANNOT_TELL} if you cannot tell. Skip no row."
    titles = [[f"{form.judge}: {form.rubric}"], *([f"{point}: {meaning}"] for point, meaning in form.meanings), [asked]]
    rows = (
        [key, *(_readable(name, fields.get(name)) for name in columns), None, None] for key, fields in items.items()
    )
    write_sheet(path, [*titles, ["key", *columns, "label", "by"], *rows])
    return len(items)


def _readable(name: str, value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {as_text(item)}" for key, item in value.items())
    return field_text(name, value)


def read_labels(desk: Desk, book: LabelBook, path: Path, by: str | None) -> list[GivenLabel]:
    """All of a file's labels, or an error about the first that cannot be taken."""
    if path.suffix.lower() == ".jsonl":
        return _exported(path, desk.pile.form.judge)
    table, form = read_table(str(path), "label", expected=("key", "label", "by")), desk.pile.form
    if not {"key", "label"} <= set(map(fold, table.columns)):
        raise ConfigError(f"{path} needs the columns key and label, as `evalfw label --sheet` writes them.")
    labels, known = [], set(desk.pile.keys)
    names = {form.scale.value_of(name): name for name in form.choices}
    for place, values in table.rows:
        cells = {fold(column): as_text(value).strip() for column, value in values.items()}
        if not (written := cells["label"]):
            continue
        mark, key = cells["key"][:1].lower(), cells["key"][1:].lower()
        if key not in known:
            raise ConfigError(
                f"{path}, {place}: {desk.pile.title} has no output with the key {cells['key']!r}. Is it of another run?"
            )
        if (name := names.get(form.scale.value_of(written))) is None and written not in (_CANNOT_TELL, "？"):
            raise ConfigError(
                f"{path}, {place}: the label {written!r} is not one of: {', '.join(form.choices)}, {_CANNOT_TELL}."
            )
        labels.append(desk.as_label(key, name, cells.get("by") or by or _UNNAMED, mark == _RANDOM))
    if not labels:
        raise ConfigError(f"{path} has nothing in its label column.")
    # Unnamed labels that differ could be a correction, or a second person's.
    before = {(each.key, each.by): each.written for given in book.by_key(form.judge).values() for each in given}
    changed = sum(
        each.by == _UNNAMED and before.get((each.key, each.by), each.written) != each.written for each in labels
    )
    if changed and not by:
        raise ConfigError(
            f"{path} differs from an earlier sheet on {changed:,} labels. "
            f"If it corrects them, add --by {_UNNAMED}; if it is another person's, add --by NAME."
        )
    return labels


def export(book: LabelBook, judge: str, path: Path) -> int:
    """A line for each output, which is also a dataset's row. Labels that are only in the file stay there."""
    if path.suffix.lower() != ".jsonl":
        raise ConfigError(f"{path} should end in .jsonl.")
    ours = [label for labels in book.by_key(judge).values() for label in labels]
    by_key: dict[str, dict[str, GivenLabel]] = {}
    for label in [*(_exported(path, judge) if path.exists() else ()), *ours]:
        by_key.setdefault(label.key, {})[label.by] = label
    if not by_key:
        raise ConfigError(f"There are no labels for {judge} to export.")
    people = sorted({person for labels in by_key.values() for person in labels})
    try:
        path.write_bytes(b"".join(to_json(_line(by_key[key], people)) + b"\n" for key in sorted(by_key)))
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
    return sum(map(len, by_key.values()))


def _line(labels: dict[str, GivenLabel], people: list[str]) -> dict[str, Any]:
    first = next(iter(labels.values()))
    written = [labels[person].written if person in labels else None for person in people]
    given = [
        {name: value for name, value in asdict(labels[by]).items() if name not in ("key", "row")}
        for by in sorted(labels)
    ]
    return {"id": first.key, **first.row, "label": written if people[1:] else written[0], "given": given}


def _exported(path: Path, judge: str) -> list[GivenLabel]:
    def unfolded(line: dict[str, Any]) -> Iterator[dict[str, Any]]:
        row = {name: value for name, value in line.items() if name not in ("id", "label", "given")}
        return (each | {"key": line["id"], "row": row} for each in line["given"])

    try:
        lines = (from_json(line) for line in path.read_text(encoding="utf-8-sig").split("\n") if not is_blank(line))
        labels = TypeAdapter(list[GivenLabel]).validate_python([each for line in lines for each in unfolded(line)])
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError, LookupError, TypeError, AttributeError:
        raise ConfigError(f"{path} is not a file that `evalfw label --export` wrote, so it is left alone.") from None
    for other in {label.judge for label in labels} - {judge}:
        raise ConfigError(f"{path} holds labels for {other}, and not for {judge}.")
    return labels
