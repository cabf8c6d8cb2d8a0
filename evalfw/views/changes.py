"""What differs after a rerun."""

from typing import Any

from evalfw.core.records import Summary
from evalfw.core.text import as_text
from evalfw.views.blocks import Blocks, Heading, Line, clip


def changes_since(summary: Summary) -> Blocks:
    if not (changes := summary.get("changes")):
        return
    yield Heading(f"Since {changes['since']}")
    yield from setting_changes(changes["set_up"])
    for name, judge in changes["judges"].items():
        mean, rate = (
            " -> ".join("-" if value is None else f"{value:{form}}" for value in judge[key])
            for key, form in (("mean", ".2f"), ("pass_rate", ".1%"))
        )
        yield Line(f"{name}: mean {mean}, pass rate {rate}", depth=1)
        if judge["compared"]:
            which = f" ({clip(', '.join(judge['flipped_ids']), 80)})" * bool(judge["flipped"])
            changed = f"{judge['outputs_changed']:,} outputs and {judge['scores_changed']:,} scores changed"
            yield Line(
                f"of {judge['compared']:,} cases in both, {changed}; {judge['flipped']:,} flipped{which}", depth=2
            )


def setting_changes(changed: dict[str, list[Any]]) -> Blocks:
    for key, values in changed.items():
        before, after = (clip(as_text(value) or "none", 60) for value in values)
        yield Line(f"{key.removeprefix('config.')}: {before} -> {after}", depth=1)
    if not changed:
        yield Line("The set-up is the same.", depth=1)
