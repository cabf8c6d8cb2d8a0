"""What a request must say for OpenAI or Anthropic to cache its instructions, and nothing else of it."""

import re
from collections.abc import Mapping, Set
from functools import lru_cache
from typing import Any, NamedTuple

from evalfw.core.faults import PREFIX_MARKS, SYSTEM_ROLE
from evalfw.core.prefix_cache import PrefixCache
from evalfw.core.protocols import Request
from evalfw.core.settings import ModelSettings
from evalfw.core.text import digest

_USUAL_MIN_TOKENS = 1024
_OPENAI_PROVIDERS = ("openai", "azure_openai", None)
"""A preset for a gateway names no provider."""
_WITH_BREAKPOINTS = re.compile(r"gpt-(5\.[6-9]|[6-9]\b|daybreak)")
_WITH_AUTOMATIC_CACHE = re.compile(r"gpt-(4o|4\.[15]|5)\b|o[134]\b")


class Marks(NamedTuple):
    system: str | list[Any]
    """The content of the system message."""
    params: dict[str, Any]

    @property
    def features(self) -> set[str]:
        """For `classify`."""
        return {PREFIX_MARKS} if self.params or isinstance(self.system, list) else set()


class PrefixMarker:
    """Marks nothing, which is right for any model whose cache we do not know."""

    def __init__(self, cache: PrefixCache | None = None) -> None:
        self.cache = cache

    def marks(self, request: Request, unsupported: Set[str]) -> Marks:
        if self.cache is None or not request.instructions or unsupported & {PREFIX_MARKS, SYSTEM_ROLE}:
            return Marks(request.instructions, {})
        return self._marks(request, self.cache.may_hold(request))

    def _marks(self, request: Request, may_be_cached: bool) -> Marks:
        raise NotImplementedError


class _AnthropicMarker(PrefixMarker):
    """Anthropic caches only what is marked."""

    def _marks(self, request: Request, may_be_cached: bool) -> Marks:
        if request.is_one_off or not may_be_cached:
            return Marks(request.instructions, {})
        return Marks([{"type": "text", "text": request.instructions, "cache_control": {"type": "ephemeral"}}], {})


class _OpenAIMarker(PrefixMarker):
    """OpenAI caches unasked. From GPT-5.6 it also charges for that, each case included, unless the mode is explicit."""

    def __init__(self, has_breakpoints: bool, users_params: Set[str]) -> None:
        lifetime_s = 1800 if has_breakpoints else 300
        super().__init__(PrefixCache(_USUAL_MIN_TOKENS, lifetime_s, charges_for_writes=has_breakpoints))
        self._has_breakpoints = has_breakpoints
        self._users_params = users_params

    def _marks(self, request: Request, may_be_cached: bool) -> Marks:
        system: str | list[Any] = request.instructions
        params: dict[str, Any] = {}
        if may_be_cached:  # Requests with one key are routed to the machine that has their prefix.
            params["prompt_cache_key"] = _cache_key(request.instructions)
        if self._has_breakpoints:
            params["prompt_cache_options"] = {"mode": "explicit"}
            if not request.is_one_off:
                system = [{"type": "text", "text": system, "prompt_cache_breakpoint": {"mode": "explicit"}}]
        return Marks(system, {name: value for name, value in params.items() if name not in self._users_params})


def prefix_marker(settings: ModelSettings, min_tokens: int | None = None) -> PrefixMarker:
    """Chosen by the model's name, since a gateway may be at any address. `min_tokens` is that of a Claude model."""
    if not settings.prefix_cache:
        return PrefixMarker()
    users_params = _names_in(settings.params)
    if settings.provider == "anthropic" and "claude" in settings.name and "cache_control" not in users_params:
        return _AnthropicMarker(PrefixCache(min_tokens or _USUAL_MIN_TOKENS, lifetime_s=300, charges_for_writes=True))
    if settings.provider in _OPENAI_PROVIDERS:
        name = settings.name.removeprefix("openai/").removeprefix("ft:")
        has_breakpoints = bool(_WITH_BREAKPOINTS.match(name))
        if has_breakpoints or _WITH_AUTOMATIC_CACHE.match(name):
            return _OpenAIMarker(has_breakpoints, users_params)
    return PrefixMarker()


@lru_cache(maxsize=1024)
def _cache_key(instructions: str) -> str:
    return f"evalfw-{digest(instructions)[:16]}"


def _names_in(params: Mapping[str, Any]) -> set[str]:
    """LangChain's models also take parameters inside two others."""
    return {*params, *(params.get("model_kwargs") or ()), *(params.get("extra_body") or ())}
