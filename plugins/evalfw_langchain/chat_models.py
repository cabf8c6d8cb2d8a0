"""Builds a LangChain chat model from model settings."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import model_validator

from evalfw.plugin import ConfigError, ModelSettings, describe, import_object, read_secret

CUSTOM = "custom"
"""The provider whose model names are `module:name`, in the user's own code."""
_ADDRESS_FIELD = re.compile(r"(url|api_base|endpoint|deployment_name|region_name)$")


class LangChainSettings(ModelSettings):
    @model_validator(mode="before")
    @classmethod
    def _split_name(cls, data: Any) -> Any:
        if isinstance(data, dict) and "name" in data and not data.get("provider"):
            provider, _, name = str(data["name"]).partition(":")
            if not name:
                raise ValueError("write langchain:PROVIDER:NAME, as in langchain:openai:gpt-6-luna")
            return data | {"provider": provider, "name": name}
        return data


def chat_model(settings: ModelSettings, without: Collection[str] = (), **defaults: Any) -> BaseChatModel:
    """The user's own model is taken as it is, with no `defaults`."""
    if settings.provider == CUSTOM:
        return _users_own(settings)
    given = defaults | settings.params
    params = {name: value for name, value in given.items() if value is not None and name not in without}
    if settings.api_key_env:
        params["api_key"] = read_secret(settings.api_key_env) or "none"
    if settings.base_url:
        params["base_url"] = settings.base_url
        params.setdefault("api_key", "none")  # Or the client would send its provider's key to this other address.
    from langchain.chat_models import init_chat_model

    try:
        return init_chat_model(settings.name, model_provider=settings.provider, **params)  # type: ignore[no-any-return]
    except Exception as error:
        raise ConfigError(f"LangChain cannot make {settings.label}: {' '.join(describe(error).split())}") from error


def require_key(settings: ModelSettings) -> None:
    """Apart from building the model, which `evalfw estimate` does with no key."""
    if settings.api_key_env and not read_secret(settings.api_key_env):
        raise ConfigError(f"{settings.label} needs a key: set the environment variable {settings.api_key_env}.")


def address_of(model: BaseChatModel) -> str:
    """Where a model's requests go. Each provider has its own name for that, and may take it from the environment."""
    fields = [getattr(model, name) for name in type(model).model_fields if _ADDRESS_FIELD.search(name)]
    fields.append(getattr(getattr(model, "root_async_client", None), "base_url", None))
    return " ".join([type(model).__name__, *(str(value) for value in fields if value)])


def request_options(bound: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that were bound to a chat model, without those that are only for LangSmith's traces."""
    return {name: value for name, value in bound.items() if not name.startswith("ls_")}


def _users_own(settings: ModelSettings) -> BaseChatModel:
    found = import_object(settings.name)
    if isinstance(found, BaseChatModel):
        if settings.params:
            raise ConfigError(f"{settings.name} is already built, so params cannot apply. Name a function instead.")
        return found
    model = found(**settings.params) if callable(found) else found
    if not isinstance(model, BaseChatModel):
        raise ConfigError(f"{settings.name} should be a LangChain chat model, or a function that returns one.")
    return model
