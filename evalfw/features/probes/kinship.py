"""Which models are kin, and so may favour each other's writing."""

import re
from collections.abc import Iterator
from functools import lru_cache

from evalfw.features.calibration.scores import LabelledScores
from evalfw.features.probes.section import Bias
from evalfw.results.analysis import Analysis, Row, RunReader
from evalfw.results.remarks import Notes
from evalfw.results.sections import Section
from evalfw.results.spots import Spots
from evalfw.results.summary import RunSummary
from evalfw.stats.means import excludes_zero, scaled

_FEWEST_ON_A_SIDE = 5
_MOST_STRATA = 10
_FAMILIES = {
    "GPT": r"gpt|davinci|(?<![a-z])o[1-9](?![0-9])",
    "Claude": r"claude|sonnet|opus|haiku",
    "Gemini": r"gemini|gemma|palm",
    "DeepSeek": r"deepseek",
    "Qwen": r"qwen|qwq",
    "Llama": r"(?<!o)llama",
    "Mistral": r"mi[sx]tral|ministral|codestral",
    "Grok": r"grok",
    "GLM": r"glm",
    "Kimi": r"kimi|moonshot",
    "T5": r"(?<![a-z])t5",
}


@lru_cache(maxsize=256)
def family(model: str) -> str:
    """A model of no known family is one of its own."""
    name = model.casefold().strip()
    known = (family for family, pattern in _FAMILIES.items() if re.search(pattern, name))
    return next(known, name.partition(":")[2] or name)


def families(models: str | None) -> set[str]:
    """Of a judge's models, as `JudgeInfo` lists them."""
    return set(map(family, models.split(", "))) if models else set()


class Kinship(Analysis):
    """Points out a judge that is kin to the target."""

    def __init__(self, reader: RunReader) -> None:
        super().__init__(reader)
        self._writers = set(filter(None, [self.run.settings.target.model_name]))

    @property
    def reads_rows(self) -> bool:
        return self.run.settings.target.is_live and any(info.model for info in self.run.judges.values())

    def add(self, row: Row) -> None:
        if (output := row.record.output) and output.steps:
            self._writers.update(inner.model for step in output.steps for inner in step.walk() if inner.model)

    def sections(self, summary: RunSummary) -> Iterator[Section]:
        yield Notes(
            [
                f"The judge {name} and the target are both {shared} models, and a model may favour its own family."
                for name, info in self.run.judges.items()
                for shared in sorted(families(info.model) & set(map(family, self._writers)))
            ]
        )


def self_preference(scores: LabelledScores) -> Bias | None:
    """How much higher the judge scores its own family's outputs than others to which people gave the same label."""
    info, kin = scores.info, families(scores.info.model)
    rows = [(entry, entry.opinions) for entry in scores.entries if entry.opinions and entry.written_by]
    is_own = [family(entry.written_by) in kin for entry, _ in rows]
    if info.is_pairwise or min(is_own.count(True), is_own.count(False)) < _FEWEST_ON_A_SIDE:
        return None
    from evalfw.stats.agreement import lead_within_strata  # These need SciPy, which is slow to load.
    from evalfw.stats.resampling import resample

    strata = [round(opinions.share * _MOST_STRATA) for _, opinions in rows]
    shares = [info.share_of(entry.score) for entry, _ in rows]
    commonest = max(set(strata), key=strata.count)
    imagined = [(share, side, commonest) for share in (0, 1) for side in (0, 1)]
    lead = resample(lead_within_strata, [shares, is_own, strata], [entry.cluster for entry, _ in rows], imagined)
    if lead is None:
        return None
    effect = scaled(lead, info.span)
    cases = Spots(entry.spot for entry, _ in rows)
    return Bias(cases, Spots(), effect=effect, found=excludes_zero(effect), own=sum(is_own))
