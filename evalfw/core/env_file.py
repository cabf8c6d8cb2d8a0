"""Reads `.env` in the working folder into the environment."""

import os
from pathlib import Path

from evalfw.core.errors import ConfigError
from evalfw.core.secrets import ENV_FILE_NAMES


def load_env_file() -> None:
    """A variable that is set already keeps its value."""
    file = Path(".env")
    if not file.exists() or file.is_dir():  # Some people give a virtual environment that name.
        return
    from dotenv import load_dotenv

    before = set(os.environ)
    try:
        load_dotenv(file, encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read {file.absolute()}: {error.strerror}.") from None
    except ValueError:  # Its message could quote a key.
        raise ConfigError(f"Cannot read {file.absolute()}. Save it as UTF-8, with lines such as NAME=value.") from None
    os.environ[ENV_FILE_NAMES] = " ".join([*os.environ.get(ENV_FILE_NAMES, "").split(), *os.environ.keys() - before])
