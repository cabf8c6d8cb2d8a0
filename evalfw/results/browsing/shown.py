"""A line of results as a page shows it: with its conversation as turns, and the instructions of each call."""

from collections.abc import Sequence
from typing import Any

from evalfw.core.messages import SYSTEM, Turn, is_conversation, transcript_of
from evalfw.core.records import Case, Judgment, Output, Status
from evalfw.core.text import as_text
from evalfw.core.transcripts import apps_turns, turns_in_input
from evalfw.pieces.datasets.turns import GOAL, TURNS
from evalfw.pieces.judges.pairwise import TIE
from evalfw.results.browsing.listing import Texts
from evalfw.results.lines import ResultLine
from evalfw.results.sections import Json
from evalfw.store import JudgeInfo, Record, Run, Store

_OUTCOMES = {
    Status.JUDGE_ERROR: "judge error",
    Status.TARGET_ERROR: "target error",
    Status.NOT_APPLICABLE: "not applicable",
    Status.SKIPPED: "not judged",
}
LARGEST_WHOLE_CASE = 1_000_000
"""In bytes. A summary and an offline page show a larger one `shortened`."""
_LONGEST_TEXT = 5000
_LONGEST_LIST = 50


def outcome_of(judgment: Judgment, info: JudgeInfo | None) -> str:
    if judgment.status is not Status.SCORED:
        return _OUTCOMES[judgment.status]
    if info and info.is_pairwise and judgment.score is not None:
        if judgment.score == TIE:
            return "tie"
        return "A wins" if judgment.score > TIE else "B wins"
    return "pass" if judgment.passed else "fail"


def favours_b(run: Run) -> bool:
    """In a comparison of two runs, B is the later one, and so it is good news when B wins."""
    return bool(run.config["dataset"]["type"] == "runs")


def has_turns(case: Case, output: Output) -> bool:
    return bool(output.transcript or output.tool_calls) or is_conversation(case.input) or is_conversation(output.value)


def turns_of(case: Case, output: Output) -> list[Json]:
    """All that was said and done. Beside a second output, or a search's hits, that is only the input."""
    turns = turns_in_input(case.input)
    if is_conversation(output.value):
        own = transcript_of(output.value)
        if case.input == case.extra.get(TURNS):  # It is the script that was played.
            turns = []
        elif case.input == case.extra.get(GOAL):
            turns = [Turn(SYSTEM, f"The user's goal: {as_text(case.input)}")]
        repeats_the_input = all(any(turn.text == each.text for each in own) for turn in turns)
        turns = own if repeats_the_input else [*turns, *own]
    elif case.output_b is None and not output.hits:
        turns += apps_turns(output)
    return [turn.as_message() | {"is_error": turn.is_error} for turn in turns]


def shown_fields(line: ResultLine, record: Record, store: Store, texts: Texts) -> Json:
    fields, output = line.fields, record.output
    if output and has_turns(record.case, output):
        fields["turns"] = turns_of(record.case, output)
    verdicts = fields["parts"] if record.hits else [fields]
    _name_instructions(verdicts, line.judgments, store, texts)
    return fields


def _name_instructions(verdicts: Sequence[Json], judgments: Sequence[Judgment], store: Store, texts: Texts) -> None:
    for verdict, judgment in zip(verdicts, judgments, strict=True):
        if call := judgment.call:
            verdict["instructions"] = key = call.instructions
            if key not in texts:
                texts[key] = store.text(key)
        if judgment.parts:
            _name_instructions(verdict["parts"], judgment.parts, store, texts)


def shortened(value: Any) -> Any:
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{value[:_LONGEST_TEXT]} [cut here; `evalfw view` and results.jsonl have all of it]"
    if isinstance(value, list):
        return [shortened(item) for item in value[:_LONGEST_LIST]]
    return {key: shortened(item) for key, item in value.items()} if isinstance(value, dict) else value
