"""Plays a conversation with a target, turn by turn, in one thread."""

import time
import uuid
from collections.abc import Iterable
from dataclasses import replace

from evalfw.core.masking import redact
from evalfw.core.messages import USER, Turn, as_openai_messages, is_conversation, transcript_of
from evalfw.core.records import Case, Output, Step, Thread, Trial
from evalfw.core.text import as_text, is_blank
from evalfw.core.transcripts import apps_turns, apps_words, calls_of
from evalfw.engine.resources import TargetContext
from evalfw.engine.simulated_user import UserFailed
from evalfw.engine.trial import try_target
from evalfw.pieces.datasets.turns import GOAL, scripted_turns


def is_played(context: TargetContext, case: Case) -> bool:
    return bool(context.piece.gives) and bool(context.user or scripted_turns(case))


async def play(context: TargetContext, case: Case, timeout_s: float) -> Trial:
    """`timeout_s` is for each turn. Raises only an `Outage`."""
    return await _Conversation(context, case, timeout_s).play()


class _Conversation:
    def __init__(self, context: TargetContext, case: Case, timeout_s: float) -> None:
        self._context = context
        self._case = case
        self._timeout_s = timeout_s
        self._history = transcript_of(case.input) if is_conversation(case.input) else []
        """What was said before the case, none of which is credited to the app."""
        self._script = scripted_turns(case) or self._opening()
        self._turns: list[Turn] = []
        self._outputs: list[Output] = []
        self._waited_s = 0.0

    async def play(self) -> Trial:
        started = time.time()
        thread = Thread(str(uuid.uuid4()))
        try:
            while (message := await self._next_message()) is not None:
                self._turns.append(Turn(USER, message))
                messages = as_openai_messages([*self._history, *self._turns])
                this_turn = replace(self._case, input=messages, thread=replace(thread, turn=len(self._outputs) + 1))
                trial = await try_target(self._context, this_turn, self._timeout_s)
                self._waited_s += trial.waited_s
                if trial.output is None:
                    return replace(trial, started=started, waited_s=self._waited_s, traceback=self._where(trial))
                output = _as_reply(trial.output, earlier=self._outputs)
                self._outputs.append(output)
                self._turns += apps_turns(output)
        except UserFailed as failure:
            return Trial(started, time.time(), error=str(failure), waited_s=self._waited_s, is_users_error=True)
        return Trial(started, time.time(), self._whole(), waited_s=self._waited_s)

    def _opening(self) -> list[str]:
        """A row's own input opens a simulated user's conversation, unless it is only the goal."""
        if self._history:
            return [self._history.pop().text] if self._history[-1].role == USER else []
        is_goal = self._case.input == self._case.extra.get(GOAL)
        return [] if is_goal or is_blank(self._case.input) else [as_text(self._case.input)]

    async def _next_message(self) -> str | None:
        done = len(self._outputs)
        user = self._context.user
        goal = self._case.extra.get(GOAL)
        if done < len(self._script):
            return self._script[done]
        if user is None or is_blank(goal) or done >= user.max_turns:
            return None
        asked = time.time()
        try:
            return await user.next_message(as_text(goal), [*self._history, *self._turns], self._case.repeat)
        finally:
            self._waited_s += time.time() - asked

    def _whole(self) -> Output:
        outputs, turns = self._outputs, self._turns
        has_acted = any(turn.is_the_apps and (turn.text.strip() or turn.tool_calls) for turn in turns)
        passages = _joined(output.context for output in outputs)
        return Output(
            value=[turn.as_message() for turn in [*self._history, *turns]] if has_acted else None,
            context=passages and list({as_text(passage): passage for passage in passages}.values()),
            tool_calls=[use.json() for output in outputs for use in calls_of(output)],
            steps=_steps_of(outputs),
            transcript=turns,
            sources=_joined(output.sources for output in outputs),
        )

    def _where(self, trial: Trial) -> str:
        said = as_text([turn.as_message() for turn in self._turns])
        return redact(f"At turn {len(self._outputs) + 1} of this conversation:\n\n{said}\n\n{trial.traceback}")


def _as_reply(output: Output, earlier: list[Output]) -> Output:
    """A turn's hits are what the app answers, and a conversation that it hands back has been read already."""
    if output.hits is not None:
        return replace(output, value=[hit.fields for hit in output.hits], hits=None)
    said = [turn.text for turn in output.transcript or () if turn.is_the_apps and turn.text.strip()]
    # A graph's state keeps an earlier turn's `answer` until some node sets it again.
    is_stale = bool(said) and any(output.value == each.value for each in earlier) and output.value not in said
    if is_stale or apps_words(output) is not None:
        return replace(output, value=said[-1] if said else "")
    return output


def _steps_of(outputs: list[Output]) -> list[Step] | None:
    """Beside turns that report their tokens, one that reports nothing makes the total unknown."""
    if not any(output.usage for output in outputs):
        return _joined(output.steps for output in outputs)
    unreported = Step("model", "llm", time.time(), time.time())
    return _joined(output.steps or [unreported] for output in outputs)


def _joined[T](lists: Iterable[list[T] | None]) -> list[T] | None:
    """None if no turn had one."""
    present = [each for each in lists if each is not None]
    return [item for each in present for item in each] if present else None
