"""The four ways to reach a Weaviate, none of which asks the package index for a newer client."""

from typing import Literal, Self
from urllib.parse import urlsplit

import weaviate
from pydantic import Field, model_validator
from weaviate.classes.init import AdditionalConfig, Auth, Timeout
from weaviate.embedded import EmbeddedOptions

from evalfw.plugin import ConfigError, TargetSettings, read_secret, secret_headers

_LOCAL_URL = "http://localhost:8080"
_GRPC_PORT = 50051


class ConnectionSettings(TargetSettings):
    connection: Literal["local", "cloud", "custom", "embedded"] = "local"
    url: str | None = None
    grpc_url: str | None = None
    """By default the host of `url`, at port 50051."""
    api_key_env: str | None = None
    """For the cloud, WEAVIATE_API_KEY by default."""
    headers_env: dict[str, str] = Field(default_factory=dict)
    """Keys that the server's vectoriser needs, such as X-OpenAI-Api-Key."""
    data_path: str | None = None
    binary_path: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.connection in ("cloud", "custom") and not self.url:
            raise ValueError(f"a {self.connection} connection needs target.url")
        return self

    @property
    def address(self) -> str:
        return "embedded Weaviate" if self.connection == "embedded" else f"Weaviate at {self.url or _LOCAL_URL}"


def make_client(settings: ConnectionSettings) -> weaviate.WeaviateAsyncClient:
    variable = settings.api_key_env or ("WEAVIATE_API_KEY" if settings.connection == "cloud" else None)
    key = None
    if variable:
        if (secret := read_secret(variable)) is None:
            raise ConfigError(f"{settings.address} needs a key: set the environment variable {variable}.")
        key = Auth.api_key(secret)
    headers = secret_headers(settings.headers_env, "target.headers_env")
    config = AdditionalConfig(
        timeout=Timeout(init=10, query=settings.timeout_s), trust_env=settings.connection == "cloud"
    )
    if settings.connection == "cloud":
        return weaviate.use_async_with_weaviate_cloud(
            str(settings.url), key or "", headers, config, skip_init_checks=True
        )
    if settings.connection == "embedded":
        options = EmbeddedOptions(
            additional_env_vars={"DISABLE_TELEMETRY": "true", "GO_PROFILING_DISABLE": "true", "LOG_LEVEL": "fatal"}
        )
        options.persistence_data_path = settings.data_path or options.persistence_data_path
        options.binary_path = settings.binary_path or options.binary_path
        return weaviate.WeaviateAsyncClient(
            embedded_options=options, additional_headers=headers, additional_config=config, skip_init_checks=True
        )
    host, port, secure = _parts(settings.url or _LOCAL_URL)
    grpc = _parts(settings.grpc_url, secure) if settings.grpc_url else (host, _GRPC_PORT, secure)
    return weaviate.use_async_with_custom(host, port, secure, *grpc, headers, config, key, skip_init_checks=True)


def _parts(url: str, secure_unless_said: bool = False) -> tuple[str, int, bool]:
    parts = urlsplit(url if "://" in url else f"//{url}")
    secure = parts.scheme in ("https", "grpcs") if parts.scheme else secure_unless_said
    try:
        return parts.hostname or "", parts.port or (443 if secure else 80), secure
    except ValueError:
        raise ConfigError(f"{url!r} should look like http://host:8080.") from None
