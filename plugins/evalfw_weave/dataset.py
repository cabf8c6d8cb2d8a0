"""A dataset that is kept in Weave."""

import re
from itertools import count
from urllib.parse import unquote

from weave.vendor.weave_server_sdk import NotFoundError

from evalfw.plugin import (
    ConfigError,
    DatasetSettings,
    Outage,
    Resources,
    Row,
    Table,
    call,
    columns_of,
    describe,
    redact,
)
from evalfw_weave.service import Service

_REF = re.compile(r"(?:weave:///(?P<project>[^/]+/[^/]+)/object/)?(?P<name>[^:/]+)(?::(?P<version>[^:/]+))?")
_PAGE = 1000


class WeaveDataset:
    class Settings(DatasetSettings):
        ref: str
        """`name`, `name:v3`, or a whole `weave:///` reference."""
        version: str | None = None
        project: str = "evalfw"

    def __init__(self, settings: Settings, resources: Resources) -> None:
        if (ref := _REF.fullmatch(settings.ref)) is None:
            raise ConfigError(f"dataset.ref: {settings.ref!r} should be NAME, NAME:VERSION or a weave:/// reference.")
        self._project = ref["project"] or settings.project
        self._name = unquote(ref["name"])
        self._version = settings.version or ref["version"] or "latest"

    async def load(self) -> Table:
        if (service := Service.connect()) is None:
            raise ConfigError("dataset=weave needs a key: set the environment variable WANDB_API_KEY.")
        try:
            table: Table = await call(self._read, service)
        except NotFoundError:
            raise ConfigError(
                f"The Weave project {self._project} has no dataset {self._name}:{self._version}. "
                "dataset.project chooses another."
            ) from None
        except ConfigError:
            raise
        except Exception as error:
            raise Outage(redact(f"Cannot read the dataset from Weave: {describe(error)}")) from None
        return table

    def _read(self, service: Service) -> Table:
        project = {"project_id": service.project_id(self._project)}
        found = service.post("/obj/read", project | {"object_id": self._name, "digest": self._version})["obj"]
        if not isinstance(found["val"], dict) or "/table/" not in str(found["val"].get("rows")):
            raise ConfigError(f"{self._name} in Weave is not a dataset.")
        table = project | {"digest": found["val"]["rows"].rpartition("/")[2], "limit": _PAGE}
        rows: list[Row] = []
        numbers = count(1)
        while page := service.post("/table/query", table | {"offset": len(rows)})["rows"]:
            rows += [Row(f"row {next(numbers)}", row["val"] | {"weave_row": row["digest"]}) for row in page]
        ref = f"weave:///{project['project_id']}/object/{self._name}:{found['digest']}"
        return Table(
            self._name, columns_of(rows), rows, {"version": f"v{found['version_index']}", "weave_dataset": ref}
        )
