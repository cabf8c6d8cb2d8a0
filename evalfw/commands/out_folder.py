"""Finds a command's `out` folder without composing its words, since those may be what is wrong with it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from evalfw.commands.words import key_of
from evalfw.config.files import ConfFolders
from evalfw.config.words import read_word
from evalfw.core.errors import ConfigError
from evalfw.results import folder


def replacing_results(words: Sequence[str], conf: ConfFolders | None = None) -> AbstractContextManager[None]:
    """For a command that writes new results. If it fails before it starts, the earlier ones are set aside."""
    with suppress(ConfigError, OSError):  # The command itself reports these.
        if out := _out_folder(words, conf or ConfFolders.standard()):
            return folder.about_to_claim(out)
    return nullcontext()


def _out_folder(words: Sequence[str], conf: ConfFolders) -> Path | None:
    typed = {
        word.key: word.value
        for text in words
        if "=" in text and key_of(text) in ("out", "experiment")
        for word in read_word(text, conf, is_sweep=False)
    }
    out = typed.get("out")
    if "out" not in typed and isinstance(experiment := typed.get("experiment"), str):
        out = conf.load("experiment", experiment).get("out")
    return None if out is None else Path(str(out)).expanduser()
