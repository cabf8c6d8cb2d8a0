"""A few words by which people can tell a hit."""

from evalfw.core.records import Hit
from evalfw.pieces.reader.paths import keys_named
from evalfw.results.blocks import clip

_LENGTH = 120


def title_of(hit: Hit) -> str:
    """Empty for a hit that is only an id."""
    fields = {
        name: value
        for name, value in hit.fields.items()
        if isinstance(value, str) and value.strip() and value != hit.id
    }
    names = keys_named(fields, ("title", "name", "text")) or list(fields)
    return clip(fields[names[0]], _LENGTH) if names else ""
