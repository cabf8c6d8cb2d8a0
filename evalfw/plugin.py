"""Everything that a plugin may import."""

from evalfw.core.app_types import register_type
from evalfw.core.batches import BatchResult, BatchStatus, NoRoom, NotFound, NotRun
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
from evalfw.core.isolation import call_user_code, waited
from evalfw.core.masking import redact
from evalfw.core.messages import (
    ToolCall,
    ToolUse,
    Turn,
    is_conversation,
    is_message,
    is_plain_message,
    tool_uses,
    transcript_of,
)
from evalfw.core.prefix_cache import PrefixCache
from evalfw.core.protocols import (
    Dataset,
    Experiment,
    Judge,
    ListedTrace,
    Model,
    Reply,
    Request,
    Resources,
    RootTrace,
    Row,
    Score,
    Stop,
    Table,
    Target,
    Trace,
    TraceScorer,
    TraceSource,
    Tracker,
    Window,
)
from evalfw.core.records import Case, Failure, Hit, Judgment, NotApplicable, Output, Step, Thread, Usage, Verdict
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
from evalfw.core.text import as_text, digest, fold, is_blank, texts_in
from evalfw.core.tracker_kit import as_dict, batches, seconds_of, stable_id
from evalfw.core.transcripts import calls_of
from evalfw.core.values import json_value
from evalfw.guards.inline import blocking, finish
from evalfw.pieces.datasets.columns import USUAL_NAMES
from evalfw.pieces.datasets.examples import example_row, fields_of
from evalfw.pieces.datasets.traces.settings import TraceSettings
from evalfw.pieces.formats import read_table
from evalfw.pieces.formats.source import columns_of
from evalfw.pieces.formats.trec import read_run, trec_id
from evalfw.pieces.judges.function import CodeJudgeSettings, verdict_from
from evalfw.pieces.models.completions import billed_in, chat_completion_reply
from evalfw.pieces.models.prefix_marks import prefix_marker
from evalfw.pieces.reader import Reading, Unreadable
from evalfw.pieces.reader.documents import ID_NAMES, in_key_order, passage, source_ids, to_hit
from evalfw.pieces.reader.paths import steps_of
from evalfw.pieces.reader.result import TOOL_RESULTS, simplified
from evalfw.pieces.reader.usage import langchain_usage
from evalfw.pieces.targets.app import APP_GIVES, AppResults, AppSettings
from evalfw.pieces.targets.templates import OF_THREAD, column, columns_in, fill, input_for, readable

__all__ = [
    "APP_GIVES",
    "ID_NAMES",
    "MOST_REPLY_BYTES",
    "OF_THREAD",
    "REPLY_LIMIT",
    "SYSTEM_ROLE",
    "TOOL_RESULTS",
    "USUAL_NAMES",
    "AnyModel",
    "AnyTarget",
    "AppResults",
    "AppSettings",
    "BadRequest",
    "BatchResult",
    "BatchStatus",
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
    "ListedTrace",
    "Model",
    "ModelError",
    "ModelSettings",
    "Names",
    "NoRoom",
    "NotApplicable",
    "NotFound",
    "NotRun",
    "Outage",
    "Output",
    "PerProcess",
    "PrefixCache",
    "Reading",
    "Rejected",
    "Reply",
    "Request",
    "Resources",
    "RootTrace",
    "Row",
    "Score",
    "Settings",
    "Step",
    "Stop",
    "Table",
    "Target",
    "TargetSettings",
    "Thread",
    "Throttled",
    "TooLarge",
    "ToolCall",
    "ToolUse",
    "Trace",
    "TraceScorer",
    "TraceSettings",
    "TraceSource",
    "Tracker",
    "TrackerSettings",
    "Turn",
    "Unavailable",
    "Unreachable",
    "Unreadable",
    "Unsupported",
    "Usage",
    "Verdict",
    "Window",
    "as_dict",
    "as_text",
    "batches",
    "billed_in",
    "blocking",
    "call",
    "call_user_code",
    "calls_of",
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
    "finish",
    "fold",
    "import_object",
    "in_key_order",
    "input_for",
    "is_blank",
    "is_conversation",
    "is_message",
    "is_plain_message",
    "json_value",
    "langchain_usage",
    "passage",
    "prefix_marker",
    "read_run",
    "read_secret",
    "read_table",
    "readable",
    "redact",
    "register_type",
    "seconds_of",
    "secret_headers",
    "simplified",
    "source_ids",
    "source_of",
    "stable_id",
    "steps_of",
    "suggest",
    "text_or_file",
    "texts_in",
    "to_hit",
    "tool_uses",
    "transcript_of",
    "trec_id",
    "verdict_from",
    "waited",
]
