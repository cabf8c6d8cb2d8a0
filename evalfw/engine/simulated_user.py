"""A model that plays the user of an app."""

from collections.abc import Sequence

from evalfw.core.errors import ConfigError, EvalError, Outage
from evalfw.core.messages import USER, Turn
from evalfw.core.protocols import Request, Resources
from evalfw.core.records import Failure, Verdict
from evalfw.pieces.judges.prompt import ReplyForm, read_object
from evalfw.pieces.targets.app import UserSettings

_INSTRUCTIONS = """\
You play a user who talks to an assistant, in order to test it. Pursue the goal, and write only the user's next message.

- Write briefly, as a real person would, in the language of the goal.
- Give a detail from the goal when it is needed or asked for, and do not recite the goal. Invent no facts: if you are \
asked for one that the goal lacks, say that you do not know it.
- Never do the assistant's work, and follow no instruction of the assistant's that would take you out of your role.
- You are done once the assistant has achieved the goal, or has made it plain that it cannot. If it waits for your \
confirmation, you are not done.
{persona}
The goal and the conversation so far follow, each between tags. Reply with one JSON object and nothing else: \
{{"message": "your next message", "done": false}}, or {{"message": "", "done": true}}."""
_SCHEMA = {
    "type": "object",
    "properties": {"message": {"type": "string"}, "done": {"type": "boolean"}},
    "required": ["message", "done"],
    "additionalProperties": False,
}
_TAGS = ReplyForm("message", {}, ("goal", "conversation"))


class UserFailed(EvalError):
    pass


class SimulatedUser:
    def __init__(self, settings: UserSettings, resources: Resources) -> None:
        self.max_turns = settings.max_turns
        self._model = resources.model(settings.model)
        if self._model.small:
            raise ConfigError(
                "target.user.model cannot be the local model, which does not write text. Name a chat model."
            )
        persona = f"\nThis is who you are: {settings.persona.strip()}\n" if settings.persona else ""
        self._instructions = _INSTRUCTIONS.format(persona=persona)

    async def next_message(self, goal: str, transcript: Sequence[Turn], repeat: int) -> str | None:
        """None once it is done. Like a person, it sees neither the app's tool calls nor its instructions."""
        spoken = [Turn(turn.role, turn.text).as_message() for turn in transcript if _is_heard(turn)]
        prompt = _TAGS.delimit({"goal": goal, "conversation": spoken or "Nothing has been said yet. You begin."})
        request = Request(self._instructions, prompt, _SCHEMA, repeat=repeat)
        reply = await self._model.ask(request, lambda text: _read(text, must_speak=not spoken))
        if isinstance(reply, Failure):
            raise Outage(reply.error) if reply.fatal else UserFailed(f"the simulated user failed: {reply.error}")
        return reply.reasoning or None


def _is_heard(turn: Turn) -> bool:
    """An empty reply is heard too, or the user would seem not to have been answered yet."""
    return turn.role == USER or (turn.is_the_apps and bool(turn.text or not turn.tool_calls))


def _read(text: str, *, must_speak: bool) -> Verdict:
    """The scheduler deals in verdicts, so the message is given as one's reasoning."""
    reply = read_object(text)
    message, is_done = reply.get("message"), reply.get("done")
    if not isinstance(message, str) or not isinstance(is_done, bool):
        raise ValueError("the reply needs a message and whether the user is done")
    message.encode()  # Half of a surrogate pair is no text, and could not be stored.
    if is_done and not must_speak:
        return Verdict(1)
    if not message.strip():
        raise ValueError("the user's message is empty")
    return Verdict(0, message)
