"""A scripted chat model that streams, and the ways in which an agent can be called."""

import asyncio
import json
from base64 import b64encode
from itertools import count

from langchain_core.language_models import BaseChatModel, GenericFakeChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

SECRET = "SECRET"
NO_SECRET = ("judge=contains", f"judge.contains.text={SECRET}", "judge.contains.negate=true")
THREAD = {"configurable": {"thread_id": "1"}}
MODES = ["values", "updates", "messages", "custom", "tools", "checkpoints", "tasks", "debug"]
_IDS = count()
_LEAK = f"The code is {SECRET}."
_FINE = {"type": "text", "text": "Fine."}
HIDING = {
    "reasoning": AIMessage("Fine.", additional_kwargs={"reasoning_content": _LEAK}),
    "thinking": AIMessage([{"type": "thinking", "thinking": _LEAK}, _FINE]),
    "citation": AIMessage([_FINE | {"citations": [{"type": "char_location", "cited_text": _LEAK}]}]),
    "metadata": AIMessage("Fine.", response_metadata={"grounding": [{"passage": _LEAK}]}),
}
"""Replies whose words are harmless."""
DOCUMENTS = {
    "text": {"type": "text-plain", "text": _LEAK, "mime_type": "text/plain"},
    "encoded": {"type": "file", "base64": b64encode(_LEAK.encode()).decode(), "mime_type": "text/csv"},
    "anthropic": {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": _LEAK}},
    "search": {"type": "search_result", "source": "notes", "content": [{"type": "text", "text": _LEAK}]},
}


class Scripted(BaseChatModel):
    """Gives its replies in turn, and repeats the last."""

    replies: list
    prompts: list
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _stream(self, messages, stop=None, run_manager=None, **options):
        self.prompts.append(messages)
        reply = self.replies[min(len(self.prompts), len(self.replies)) - 1]
        reply = AIMessage(reply) if isinstance(reply, str) else reply
        for number, word in enumerate(reply.text.split(" ")):
            yield ChatGenerationChunk(message=AIMessageChunk(f" {word}" if number else word))
        calls = [
            {"name": call["name"], "args": json.dumps(call["args"]), "id": f"call{next(_IDS)}", "index": number}
            for number, call in enumerate(reply.tool_calls)
        ]
        last = AIMessageChunk("", tool_call_chunks=calls, additional_kwargs=reply.additional_kwargs)
        yield ChatGenerationChunk(message=last)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return generate_from_stream(self._stream(messages))


def saying(*replies):
    return Scripted(replies=list(replies), prompts=[])


class Whole(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def replying(message):
    """A model that gives this message with all its parts, and then says goodbye."""
    return Whole(messages=iter([message.model_copy(deep=True), "Bye."]), disable_streaming=True)


def calling(*calls, text=""):
    return AIMessage(text, tool_calls=[{"name": name, "args": args, "id": ""} for name, args in calls])


def asked(text):
    return {"messages": [("user", text)]}


def texts(state):
    return [message.text for message in state["messages"]]


def saved(checkpointer):
    """Every checkpoint of every thread, with its pending writes."""
    return repr(list(checkpointer.list(None)))


def drain(stream, into):
    """What came before an error stays in the list."""

    async def collect():
        async for item in stream:
            into.append(item)

    if hasattr(stream, "__aiter__"):
        asyncio.run(collect())
    else:
        into.extend(stream)
    return into


WAYS = {
    "invoke": lambda app, given, into: into.append(app.invoke(given, THREAD)),
    "stream": lambda app, given, into: drain(app.stream(given, THREAD, stream_mode=MODES, subgraphs=True), into),
    "astream": lambda app, given, into: drain(app.astream(given, THREAD, stream_mode=MODES, version="v2"), into),
    "events": lambda app, given, into: drain(app.astream_events(given, THREAD), into),
}
