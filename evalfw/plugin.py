"""Everything that a plugin may import."""

from evalfw.core.calling import PerProcess, call, import_object
from evalfw.core.code_version import source_of
from evalfw.core.errors import ConfigError, Outage, TooLarge, describe, suggest
from evalfw.core.faults import (
    MOST_REPLY_BYTES,
    REPLY_LIMIT,
    SYSTEM_ROLE,
    BadRequest,
    ModelError,
    Rejected,
    Throttled,
    Unavailable,
    Unreachable,
    Unsupported,
    classify,
)
from evalfw.core.isolation import call_user_code
from evalfw.core.masking import redact
from evalfw.core.protocols import (
    Dataset,
    Experiment,
    Judge,
    Model,
    Reply,
    Request,
    Resources,
    Row,
    Score,
    Stop,
    Table,
    Target,
    Trace,
    Tracker,
)
from evalfw.core.records import Case, Failure, Hit, Judgment, Output, Step, Usage, Verdict
from evalfw.core.registry import AnyModel, AnyTarget
from evalfw.core.secrets import read_secret, secret_headers
from evalfw.core.settings import (
    DatasetSettings,
    JudgeSettings,
    ModelSettings,
    Names,
    Settings,
    TargetSettings,
    TrackerSettings,
    text_or_file,
)
from evalfw.core.text import as_text, digest, fold, is_blank, is_conversation
from evalfw.core.tracker_kit import as_dict, batches, stable_id
from evalfw.pieces.datasets.columns import USUAL_NAMES
from evalfw.pieces.datasets.examples import example_row, fields_of
from evalfw.pieces.formats import read_table
from evalfw.pieces.formats.source import columns_of
from evalfw.pieces.formats.trec import read_run, trec_id
from evalfw.pieces.judges.function import CodeJudgeSettings, verdict_from
from evalfw.pieces.models.completions import billed_in, chat_completion_reply
from evalfw.pieces.targets.answers import APP_GIVES, AppSettings, to_hit, to_output
from evalfw.pieces.targets.templates import column, columns_in, fill, readable

__all__ = [
    "APP_GIVES",
    "MOST_REPLY_BYTES",
    "REPLY_LIMIT",
    "SYSTEM_ROLE",
    "USUAL_NAMES",
    "AnyModel",
    "AnyTarget",
    "AppSettings",
    "BadRequest",
    "Case",
    "CodeJudgeSettings",
    "ConfigError",
    "Dataset",
    "DatasetSettings",
    "Experiment",
    "Failure",
    "Hit",
    "Judge",
    "JudgeSettings",
    "Judgment",
    "Model",
    "ModelError",
    "ModelSettings",
    "Names",
    "Outage",
    "Output",
    "PerProcess",
    "Rejected",
    "Reply",
    "Request",
    "Resources",
    "Row",
    "Score",
    "Settings",
    "Step",
    "Stop",
    "Table",
    "Target",
    "TargetSettings",
    "Throttled",
    "TooLarge",
    "Trace",
    "Tracker",
    "TrackerSettings",
    "Unavailable",
    "Unreachable",
    "Unsupported",
    "Usage",
    "Verdict",
    "as_dict",
    "as_text",
    "batches",
    "billed_in",
    "call",
    "call_user_code",
    "chat_completion_reply",
    "classify",
    "column",
    "columns_in",
    "columns_of",
    "describe",
    "digest",
    "example_row",
    "fields_of",
    "fill",
    "fold",
    "import_object",
    "is_blank",
    "is_conversation",
    "read_run",
    "read_secret",
    "read_table",
    "readable",
    "redact",
    "secret_headers",
    "source_of",
    "stable_id",
    "suggest",
    "text_or_file",
    "to_hit",
    "to_output",
    "trec_id",
    "verdict_from",
]
