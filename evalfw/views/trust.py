"""What a run knows of how far its judges can be trusted, and what people would have given."""

from evalfw.calibration.correction import FEWEST_TO_CORRECT
from evalfw.core.records import Summary
from evalfw.views.blocks import Blocks, Cell, Figure, Heading, Line, Table, Tone, plural

TONES: dict[str, Tone] = {"trusted": "good", "not trusted": "bad"}
_CORRECTED = {
    "corrected_pass_rate": ("Pass rate", "pass_rate"),
    "corrected_hit_pass_rate": ("Pass rate of all hits", "hit_pass_rate"),
    "corrected_mean": ("Mean", "mean"),
    "corrected_win_rate": ("Win rate of A", "win_rate"),
}


def standing(name: str, judge: Summary) -> Blocks:
    """A rule needs no calibration, but may have one."""
    if found := judge.get("calibration"):
        kappa = f"kappa {Figure(found['kappa'], '.2f')}" + ", cross-validated," * found["is_cross_validated"]
        labels = f"{plural(found['labels'], 'label')} ({found['dataset']})"
        text = f"{name} was calibrated: {found['conclusion']}, with {kappa} on {labels}."
        yield Line(text, TONES.get(found["conclusion"], "note"))
    elif "model" in judge:
        yield Line(f"{name} is not calibrated: `evalfw calibrate` measures it against people's labels.", "note")


def corrected(name: str, judge: Summary) -> Blocks:
    if not (labels := judge.get("labels")):
        return
    usable = labels["random"] - labels["fitted_the_threshold"]
    rows: list[list[Cell]] = [
        [title, *(Figure(judge.get(each), *((".2f", judge["scale"]) if raw == "mean" else ())) for each in (raw, key))]
        for key, (title, raw) in _CORRECTED.items()
        if key in judge
    ]
    if rows:
        yield Heading(f"What people would have given, from {usable:,} random labels for {name}")
        yield Table(["", "By the judge", "Corrected (95% CI)"], rows)
    else:
        fitted = f", and {labels['fitted_the_threshold']:,} of those fitted the threshold" * (usable < labels["random"])
        yield Line(
            f"{name} has {plural(labels['given'], 'label')} here, with {labels['random']:,} known to be random"
            f"{fitted}. A corrected estimate needs {FEWEST_TO_CORRECT}: `evalfw label` draws them.",
            "note",
        )
