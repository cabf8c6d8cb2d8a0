"""Weave's trace service, without `weave.init`.

That would prompt for a key, ask the package index for a newer version, patch other libraries, and hand writes to a
queue that drops them on an error. Here every request either is acknowledged or raises.
"""

import re
from typing import Any

import httpx
from pydantic_core import from_json, to_json
from weave.trace import env
from weave.trace.weave_init import get_entity_project_from_project_name
from weave.vendor.weave_server_sdk import Client, DefaultHttpxClient
from weave.wandb_interface.auth import WandbCredentials, get_wandb_credentials

from evalfw.plugin import digest

# Weave reads text that starts so as a reference, and a dict with `_type` as an object, with code to load.
_READ_AS_WEAVE_VALUE = re.compile(rb'(?<=[\[:,]")(?=weave(?:-[a-z-]+)?://)|(?<=[{,]")(?=_type":)')
_READ_RETRIES = 3


def as_data(value: Any) -> Any:
    """The user's value, with an invisible word joiner wherever Weave would otherwise not take it as data."""
    content = to_json([value], inf_nan_mode="null")
    if b"weave" not in content and b'"_type"' not in content:
        return value
    return from_json(_READ_AS_WEAVE_VALUE.sub("\u2060".encode(), content))[0]


def object_name(name: str) -> str:
    """ASCII, since it goes into references."""
    safe = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("-.")[:100]
    return safe if name.isascii() and safe else f"{safe or 'name'}-{digest(name)[:6]}"


class Service:
    def __init__(self, credentials: WandbCredentials) -> None:
        self._credentials = credentials
        self._client = Client(
            base_url=env.weave_trace_server_url().rstrip("/"),
            username="",
            password="",
            max_retries=0,  # A call that is sent twice is stored twice.
            timeout=60,
            http_client=DefaultHttpxClient(verify=env.ssl_verify()),
        )

    @classmethod
    def connect(cls) -> Service | None:
        """None without a key."""
        credentials = get_wandb_credentials()
        return cls(credentials) if credentials else None

    @staticmethod
    def project_id(project: str) -> str:
        """`entity/project`, asking for the user's default entity if need be."""
        return "/".join(get_entity_project_from_project_name(project))

    def post(self, path: str, body: Any) -> Any:
        return from_json(self._post(path, body).content or b"null")

    def read(self, path: str, body: Any) -> Any:
        """For a request that changes nothing, and so may be tried again."""
        return from_json(self._post(path, body, _READ_RETRIES).content)

    def read_lines(self, path: str, body: Any) -> list[Any]:
        return [from_json(line) for line in self._post(path, body, _READ_RETRIES).content.splitlines() if line]

    def create_file(self, project_id: str, name: str, content: str) -> str:
        return self._client.files.create(
            project_id=project_id, file=(name, content.encode()), extra_headers=self._headers()
        ).digest

    def _post(self, path: str, body: Any, retries: int = 0) -> httpx.Response:
        headers = self._headers() | {"Content-Type": "application/json"}
        content = to_json(body, inf_nan_mode="null")
        return self._client.post(
            path, cast_to=httpx.Response, content=content, options={"headers": headers, "max_retries": retries}
        )

    def _headers(self) -> dict[str, str]:
        return {"Authorization": self._credentials.authorization_header()}
