"""The model adapter for a small judge that runs on this machine."""

import asyncio
import json
from collections.abc import Set
from typing import NamedTuple, Self

from evalfw.plugin import ConfigError, ModelSettings, Outage, Reply, Request, Resources, Usage, call, describe
from evalfw_local.worker import in_turn

_BATCH_TOKENS = 1024


class _Question(NamedTuple):
    tokens: list[str]
    choices: tuple[str, ...]
    answer: asyncio.Future[dict[str, float]]


class LocalModel:
    small = True
    endpoint = "local"

    def __init__(self, settings: ModelSettings, resources: Resources) -> None:
        if settings.params:
            raise ConfigError(f"The local model takes no parameters, but is given: {', '.join(settings.params)}.")
        resources.note(
            f"{settings.name} is a small model: it gives probabilities, not reasons, and errs more than a large one."
        )
        self._name = settings.name
        self._say = resources.say
        self._waiting: asyncio.Queue[_Question] = asyncio.Queue()

    async def __aenter__(self) -> Self:
        # This is the default model, which a run of rules alone validates but never uses.
        from evalfw_local.t5 import T5

        self._t5: T5 = await call(T5, self._name, self._say)
        self._answering = asyncio.create_task(self._answer_batches())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._answering.cancel()

    async def complete(self, request: Request, unsupported: Set[str]) -> Reply:
        tokens = self._t5.tokens(f"{request.instructions}\n\n{request.prompt}".strip())
        question = _Question(tokens, request.choices, asyncio.get_running_loop().create_future())
        self._waiting.put_nowait(question)
        return Reply(json.dumps(await question.answer), self._name, Usage(len(tokens), 1))

    async def _answer_batches(self) -> None:
        while True:
            waiting = [await self._waiting.get()]
            while not self._waiting.empty():
                waiting.append(self._waiting.get_nowait())
            waiting.sort(key=lambda question: len(question.tokens))  # A batch is padded to its longest prompt.
            while waiting := [question for question in waiting if not question.answer.done()]:  # Some time out.
                size = max(1, _BATCH_TOKENS // len(waiting[-1].tokens))
                batch = [waiting.pop() for _ in range(min(size, len(waiting)))]
                await self._answer(batch)

    async def _answer(self, batch: list[_Question]) -> None:
        try:
            answers = await in_turn(self._t5.weigh, [(tokens, choices) for tokens, choices, _ in batch])
        except Exception as error:
            for question in batch:
                if not question.answer.done():
                    question.answer.set_exception(Outage(describe(error)))
            return
        for question, answer in zip(batch, answers, strict=True):
            if not question.answer.done():
                question.answer.set_result(answer)
