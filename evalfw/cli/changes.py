"""What differs after a rerun, for the terminal."""

from collections.abc import Iterator
from typing import Any

from evalfw.cli.terminal import Styled, clip
from evalfw.text import as_text


def describe_changes(summary: dict[str, Any]) -> Iterator[str | Styled]:
    if not (changes := summary.get("changes")):
        return
    yield Styled(f"\nSince {changes['since']}", "bold")
    for key, values in changes["set_up"].items():
        before, after = (clip(as_text(value) or "none", 60) for value in values)
        yield f"  {key.removeprefix('config.')}: {before} -> {after}"
    if not changes["set_up"]:
        yield "  The set-up is the same."
    for name, judge in changes["judges"].items():
        mean, rate = (
            " -> ".join("-" if value is None else f"{value:{form}}" for value in judge[key])
            for key, form in (("mean", ".2f"), ("pass_rate", ".1%"))
        )
        yield f"  {name}: mean {mean}, pass rate {rate}"
        if judge["compared"]:
            flips = f"{judge['flipped']:,} flipped" + f" ({clip(', '.join(judge['flipped_ids']), 80)})" * bool(
                judge["flipped"]
            )
            changed = f"{judge['outputs_changed']:,} outputs and {judge['scores_changed']:,} scores changed"
            yield f"    of {judge['compared']:,} cases in both, {changed}; {flips}"
