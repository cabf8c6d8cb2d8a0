"""Finds the answer, the context, the hits and the transcript in what an app gave back."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

from evalfw.core.errors import describe
from evalfw.core.masking import excerpt
from evalfw.core.messages import ASSISTANT, is_content, is_conversation, is_langchain_message, is_message, turns_of
from evalfw.core.records import Output, Step
from evalfw.core.text import as_text, is_blank
from evalfw.core.values import json_value
from evalfw.pieces.reader.conversations import read_messages, tool_results
from evalfw.pieces.reader.documents import HitList, find_hits, passage, source_ids, to_hit
from evalfw.pieces.reader.paths import (
    ReportedFailure,
    Unreadable,
    bare,
    bare_names,
    follow,
    is_named,
    keys_named,
    steps_of,
)
from evalfw.pieces.reader.usage import calls_in

ANSWERS = (
    *("answer", "output", "response", "result", "generation", "prediction", "actual_output"),
    *("final_answer", "final_output", "output_text", "generated_text", "structured_response"),
)
VAGUE_ANSWERS = ("text", "content", "message", "reply", "completion", "data")
"""Structured answers have fields with these names too, so they count only where nothing else could be meant."""
CONTEXTS = (
    *("retrieved_contexts", "retrieval_context", "retrieved_context", "retrieved_documents", "retrieved_docs"),
    *("context", "contexts", "documents", "source_documents", "source_nodes", "passages", "docs", "chunks"),
)
_CITATIONS = ("sources", "citations")
"""These as often hold only addresses or titles."""
_FEWEST_WORDS_OF_A_PASSAGE = 6
_ABOUT_A_FAILURE = bare_names("message msg detail details body reason error_message error_code status_code")
_CONVERSATIONS = ("messages", "conversations", "conversation")
BOOKKEEPING = bare_names(
    "id object created created_at timestamp model role status ok success code error done finish_reason stop_reason "
    "usage tokens cost latency latency_ms duration duration_ms elapsed took meta metadata request_id trace_id run_id "
    "session_id thread_id conversation_id message_id input question query prompt history chat_history tool_calls "
    "sources citations"
)
WHOLE = "the whole result"
TOOL_RESULTS = "the tools' results"


@dataclass(frozen=True)
class Reading:
    output: Output
    places: dict[str, str] = field(default_factory=dict)
    """Where the answer, the context and the hits were found."""
    calls: Sequence[Step] = ()
    """The calls of models that the result tells of."""

    def __str__(self) -> str:
        return ", ".join(f"{part} <- {place or WHOLE}" for part, place in self.places.items())

    @property
    def is_whole(self) -> bool:
        """Whether no part of the result was picked as the answer."""
        return self.places.get("answer") == ""

    def under(self, key: str) -> Reading:
        """As a part of the mapping that had it under this key."""
        places = {
            part: key + (f".{place}" if place[:1] not in ("", "[") else place) for part, place in self.places.items()
        }
        return Reading(self.output, places)


@dataclass(frozen=True)
class Reader:
    """Each path is such as `choices.0.text`, or `.` for the whole. Left out, the usual places are tried."""

    answer: str | None = None
    context: str | None = None
    hits: str | None = None
    id_field: str | None = None
    section: str = "target"
    """Where the user sets those paths, for messages."""
    finds_hits: bool = False
    """Whether a list of documents is a search's hits. Otherwise it is one answer."""
    has_qrels: bool = False
    """Whether the run ranks documents, so that any list is known to be hits."""
    direct_tools: Set[str] = frozenset()
    """The tools whose result is the app's answer."""

    def read(self, result: Any, given: Any = None) -> Reading:
        """`given` is the app's input, which tells its own messages from those that it was handed."""
        if isinstance(result, Output):
            return Reading(result)
        if isinstance(result, BaseException):
            raise Unreadable(f"the app gave an error and no answer: {excerpt(describe(result), 200)}")
        if (result := json_value(result)) is None:
            return Reading(Output())
        reading = self._read_all(result, given)
        # A conversation has all of an agent's calls, and its answer only the last.
        places = [*_CONVERSATIONS, *steps_of(self.answer or "")[:1], *ANSWERS, *VAGUE_ANSWERS]
        return Reading(reading.output, reading.places, calls_in(result, given, places))

    def _read_all(self, result: Any, given: Any) -> Reading:
        if _is_partial_search(result):
            raise ReportedFailure("the search timed out or lost some of its shards, so its hits are incomplete")
        if self.hits:
            return self._read_hits_at(result, self.hits)
        reading = self._read_answer_at(result, self.answer, given) if self.answer else self._read(result, given)
        if self.context:
            return _with_context(reading, follow(result, self.context, f"{self.section}.context"), self.context)
        if reading.output.context is None and (learned := tool_results(reading.output.transcript or [])):
            return _with_context(reading, learned, TOOL_RESULTS)
        return reading

    def _read_hits_at(self, result: Any, path: str) -> Reading:
        inside = follow(result, path, f"{self.section}.hits")
        if (found := find_hits([] if inside is None else inside, is_search=True)) is None:
            raise Unreadable(f"{self.section}.hits should lead to a list, not to {excerpt(as_text(inside), 80)}")
        reading = self._read_hits(found)
        steps = steps_of(path)
        return reading.under(".".join(steps)) if steps else reading

    def _read_hits(self, found: HitList) -> Reading:
        hits = [to_hit(item, is_id=self.has_qrels, id_field=self.id_field) for item in found.items]
        return Reading(Output(hits=hits), {"hits": found.path})

    def _read_answer_at(self, result: Any, path: str, given: Any) -> Reading:
        """The value there is judged as it is, unless it is one message."""
        value = follow(result, path, f"{self.section}.answer")
        if steps_of(path) and (is_content(value) or (isinstance(value, dict) and is_message(value))):
            output = self._read(value, given).output
        elif is_conversation(value):
            output = replace(self._read(value, given).output, value=simplified(value))
        else:
            output = Output(simplified(value))
        reading = Reading(output, {"answer": ".".join(steps_of(path))})
        return self._with_the_rest(reading, result, given) if isinstance(result, dict) else reading

    def _read(self, result: Any, given: Any) -> Reading:
        if not isinstance(result, dict | list):
            return Reading(Output(result), {"answer": ""})
        if is_conversation(result):
            return self._read_messages(result, given)
        if is_content(result):
            result = {"role": ASSISTANT, "content": result}
        if isinstance(result, dict):
            if reading := self._read_mapping(result, given):
                return self._with_the_rest(reading, result, given)
        elif len(result) == 1 and isinstance(result[0], dict) and "generated_text" in result[0]:  # From a pipeline.
            return self._read(result[0], given).under("[0]")
        elif len(result) == 2 and isinstance(result[0], str) and isinstance(result[1], list | dict):
            raise Unreadable(
                f"the app gave a pair of values. If that is the answer and its passages, set {self.section}.answer=0 "
                f"and {self.section}.context=1. To judge the pair itself, set {self.section}.answer=."
            )
        elif self.finds_hits and (found := find_hits(result, is_search=self.has_qrels)):
            return self._read_hits(found)
        return Reading(Output(simplified(result)), {"answer": ""})

    def _read_messages(self, messages: list[Any], given: Any) -> Reading:
        own = read_messages(messages, given, self.direct_tools)
        output = Output(own.answer, tool_calls=own.tool_calls, transcript=own.transcript)
        return Reading(output, {} if own.place is None else {"answer": f"[{own.place}]"})

    def _read_mapping(self, members: dict[str, Any], given: Any) -> Reading | None:
        """None where the mapping itself is the answer, as a structured one is."""
        if (reply := _reply_in(members)) is not None:
            key, message = reply
            return Reading(self._read_messages([message], None).output, {"answer": key})

        answers = keys_named(members, ANSWERS)
        for key in answers:
            if not is_blank(members[key]):
                return self._read(members[key], given).under(key)
        for key in keys_named(members, _CONVERSATIONS):
            if is_conversation(members[key]) or members[key] == []:
                return self._read_messages(members[key], given).under(key)
        if is_message(members):
            return Reading(self._read_messages([members], None).output, {"answer": "content"})

        contexts = keys_named(members, CONTEXTS)
        others = [key for key in members if bare(key) not in BOOKKEEPING and key not in contexts]
        if _reports_failure(members) and all(is_blank(members[key]) or bare(key) in _ABOUT_A_FAILURE for key in others):
            raise ReportedFailure(
                f"the app gave an error and no answer: {excerpt(as_text(members), 200)}. "
                f"If that is its answer, set {self.section}.answer=."
            )
        if answers or members.get("__interrupt__"):  # LangGraph has paused to ask someone.
            return Reading(Output(members[answers[0]] if answers else None))
        if len(others) == 1 and (
            keys_named(members, VAGUE_ANSWERS) == others or (contexts and isinstance(members[others[0]], str))
        ):
            return self._read(members[others[0]], given).under(others[0])
        if self.finds_hits and (found := find_hits(members, is_search=self.has_qrels)):
            may_have_answer = any(isinstance(members[key], str) and is_named(key, VAGUE_ANSWERS) for key in others)
            if not may_have_answer:
                return self._read_hits(found)
        if contexts:  # Judged whole, an answer would be checked against passages that it holds itself.
            raise Unreadable(
                f"the result has {contexts[0]}, but no usual name for its answer. Say which of "
                f"{', '.join(members)} it is, with {self.section}.answer=KEY, or set {self.section}.answer=. for all"
            )
        return None

    def _with_the_rest(self, reading: Reading, members: dict[str, Any], given: Any) -> Reading:
        """Adds what a mapping holds beside its answer."""
        output = reading.output
        if output.hits is not None:
            return reading
        if output.transcript is None:
            for key in keys_named(members, _CONVERSATIONS):
                if is_conversation(members[key]):
                    own = read_messages(members[key], given, self.direct_tools)
                    output = replace(output, tool_calls=own.tool_calls, transcript=own.transcript)
        if isinstance(members.get("tool_calls"), list) and not is_message(members):
            output = replace(output, tool_calls=members["tool_calls"])
        reading = Reading(output, reading.places)

        contexts = [key for key in keys_named(members, CONTEXTS) if not _is_numbers(members[key])]
        contexts += [key for key in keys_named(members, _CITATIONS) if _are_passages(members[key])]
        if contexts and output.context is None:
            # Beside a list of documents, a mapping called `context` is more likely about the user or the session.
            key = min(contexts, key=lambda key: (members[key] is None, isinstance(members[key], dict)))
            return _with_context(reading, members[key], key)
        return reading


def simplified(value: Any) -> Any:
    """With LangChain's messages as people would write them, since their ids and metadata differ on every call."""
    if is_langchain_message(value):
        return turns_of(value)[0].as_message()
    if isinstance(value, dict):
        return {key: simplified(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(simplified, value))
    return value


def _reply_in(members: dict[str, Any]) -> tuple[str, Any] | None:
    """The message inside a provider's reply, with its place."""
    match members:
        case {"choices": [{"message": dict(message)}, *_]}:
            return "choices[0].message", {"role": ASSISTANT, "content": None} | message
        case {"choices": [{"text": str(text), "finish_reason": _}, *_]}:
            return "choices[0].text", {"role": ASSISTANT, "content": text}
        case {"candidates": [{"content": {"parts": list(parts)}}, *_]}:
            return "candidates[0].content", {"role": ASSISTANT, "parts": parts}
        case {"message": {"role": "assistant"} as message} if is_message(message):
            return "message", message
    return None


def _with_context(reading: Reading, retrieved: Any, place: str) -> Reading:
    """A context of None says that the app found nothing, so the dataset's own must not stand in for it."""
    if retrieved is None:
        retrieved = []
    items = retrieved if isinstance(retrieved, list) else [retrieved]
    output = replace(reading.output, context=list(map(passage, items)), sources=source_ids(items))
    return Reading(output, reading.places | {"context": place})


def _is_partial_search(result: Any) -> bool:
    match result:
        case {"timed_out": True, "hits": _} | {"responseHeader": {"partialResults": True}}:
            return True
        case {"_shards": {"failed": int(failed)}, "hits": _}:
            return failed > 0
    return False


def _reports_failure(members: dict[str, Any]) -> bool:
    if members.get("error") or members.get("success") is False or members.get("ok") is False:
        return True
    statuses = [members[key] for key in keys_named(members, ("status", "status_code"))]
    return any(
        as_text(each).casefold() in ("error", "failure") or (type(each) is int and each >= 400) for each in statuses
    )


def _are_passages(cited: Any) -> bool:
    if not isinstance(cited, list) or not cited:
        return False
    if all(isinstance(item, str) for item in cited):
        return any(len(item.split()) >= _FEWEST_WORDS_OF_A_PASSAGE or item.endswith((".", "。")) for item in cited)
    return all(isinstance(item, dict) and keys_named(item, ("page_content", "text", "content")) for item in cited)


def _is_numbers(value: Any) -> bool:
    """Ollama calls the ids of its tokens the `context`."""
    return isinstance(value, list) and bool(value) and all(type(item) is int for item in value)
