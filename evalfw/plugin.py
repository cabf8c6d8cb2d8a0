"""Everything that a plugin may import."""

from evalfw.calling import call, import_object
from evalfw.errors import ConfigError, Outage, describe, suggest
from evalfw.models.faults import BadRequest, ModelError, Rejected, Throttled, Unavailable, Unsupported, classify
from evalfw.protocols import Dataset, Judge, Model, Reply, Request, Resources, Row, Table, Target
from evalfw.records import Case, Failure, Hit, Output, Usage, Verdict
from evalfw.secrets import read_secret
from evalfw.settings import DatasetSettings, JudgeSettings, ModelSettings, Names, Settings, TargetSettings
from evalfw.tables import read_table
from evalfw.text import as_text, digest, fold, is_blank, is_conversation

__all__ = [
    "BadRequest",
    "Case",
    "ConfigError",
    "Dataset",
    "DatasetSettings",
    "Failure",
    "Hit",
    "Judge",
    "JudgeSettings",
    "Model",
    "ModelError",
    "ModelSettings",
    "Names",
    "Outage",
    "Output",
    "Rejected",
    "Reply",
    "Request",
    "Resources",
    "Row",
    "Settings",
    "Table",
    "Target",
    "TargetSettings",
    "Throttled",
    "Unavailable",
    "Unsupported",
    "Usage",
    "Verdict",
    "as_text",
    "call",
    "classify",
    "describe",
    "digest",
    "fold",
    "import_object",
    "is_blank",
    "is_conversation",
    "read_secret",
    "read_table",
    "suggest",
]
