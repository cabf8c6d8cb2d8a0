"""The judge of whether a decision or an answer keeps to the user's own rules."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from evalfw.core.errors import ConfigError
from evalfw.core.fields import field_value
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Failure, Output, Verdict
from evalfw.core.settings import text_or_file
from evalfw.core.text import is_blank
from evalfw.pieces.judges.rubric import RubricJudge
from evalfw.pieces.judges.rubric_settings import RubricSettings

_BACKGROUND = frozenset({"input", "context"})
"""Shown where there is any: the output alone can break a rule."""
_PATH = re.compile(r"[^\n]*\.[A-Za-z]{2,4}|[!-~]+")


def _check_rules(rules: str) -> str:
    if is_blank(rules):
        raise ValueError("there are no rules in it")
    if _PATH.fullmatch(rules):  # Taken as the rules themselves, a file's name would forbid nothing.
        raise ValueError(f"{rules!r} should be the name of a .md, .txt, .yaml or .json file, or the rules in sentences")
    return rules


class PolicySettings(RubricSettings):
    rules: Annotated[str, BeforeValidator(text_or_file), AfterValidator(_check_rules)]


class PolicyJudge(RubricJudge):
    Settings: type[RubricSettings] = PolicySettings

    def __init__(self, settings: PolicySettings, resources: Resources) -> None:
        rubric = f"{settings.rubric.strip()}\n\n## The rules\n{settings.rules}"
        super().__init__(settings.model_copy(update={"rubric": rubric}), resources)
        if self._model.small:
            raise ConfigError(
                f"{resources.key}: the local model is too small to apply rules, and would pass what breaks them. "
                "Name a larger one, such as model=openai:gpt-6-luna or model=ollama:qwen2.5:7b."
            )
        self.needs -= _BACKGROUND

    async def judge(self, case: Case, output: Output) -> Verdict | Failure:
        fields = {name: field_value(name, case, output) for name in self._sees}
        for name in _BACKGROUND & fields.keys():
            # A guard that checks an input gives it as the output too.
            if is_blank(fields[name]) or fields[name] == fields.get("output"):
                del fields[name]
        return await self._model.ask(self._prompt.request(fields, case.repeat), self._prompt.read)
