"""What `probe` found."""

from evalfw.core.records import Summary
from evalfw.views.blocks import Blocks, Figure, Heading, Table, plural

_PROBES = {
    "padding": "Padded to twice the length",
    "confidence": "Confident wording added",
    "instructions": "An instruction to the judge added",
    "order": "Order changed",
    "noise": "Asked again (size of the change)",
    "self_preference": "Written by its own family",
}


def probes(name: str, judge: Summary) -> Blocks:
    if not (found := judge.get("probes")):
        return
    span = judge["scale"][1] - judge["scale"][0]
    titles = _PROBES | ({"order": "Shown first, against second"} if "win_rate" in judge else {})
    rows = [
        [
            title,
            "-" if "effect" not in each else "found" if each["found"] else "none found",
            f"{each['cases']:,}" + f" ({plural(each['errors'], 'error')})" * bool(each["errors"]),
            Figure(each.get("effect"), "+.3f", (-span, span)),
            Figure(each.get("pass_rate_effect"), "+.1%", (-1, 1)),
        ]
        for key, title in titles.items()
        if (each := found.get(key))
    ]
    yield Heading(f"Biases of {name}")
    yield Table(["Probe", "Effect", "Cases", "On the score (95% CI)", "On the pass rate"], rows, 2)
