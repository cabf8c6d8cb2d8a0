"""Tells credentials from ordinary values, in the environment and in a config."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from evalfw.core.errors import ConfigError

_SURE_NAME = re.compile(
    r"(api|access|secret|private|subscription|licen[cs]e)[-_]?key$"
    r"|(token|secret|passw(or)?d|passphrase|credentials?)$"
    r"|(^|[-_.])(authorization|cookie)$",
    re.IGNORECASE,
)
_POSSIBLE_NAME = re.compile(r"key$|(^|[-_.])(auth|pass|pwd|pat|sig|signature|session|jwt)$", re.IGNORECASE)
_ORDINARY_NAME = re.compile(
    r"(^|[-_.])((partition|sort|cache|routing|shard|row|object|public|idempotency)[-_]?key"
    r"|(page|bos|eos|pad|stop)[-_]?token)$",
    re.IGNORECASE,
)
# What may follow a credential's name in that of a variable: which of several it is, or what about it the value tells.
_WHICH_ONE = re.compile(
    r"V|\d+|PROD(UCTION)?|STAG(E|ING)|DEV|TEST|QA|CI|LIVE|LOCAL|OLD|NEW|BACKUP|PRIMARY|SECONDARY|BASE|B"
)
_ABOUT_IT = re.compile(
    r"(FILE|PATH|DIR|UR[LI]|ENDPOINT|HOST|HEADER|NAME|ID|ARN|ENV|VAR|PREFIX|FIELD|COLUMN|TYPE|FORMAT|PATTERN|REGEX"
    r"|LIMIT|COUNT|LENGTH|TTL|EXPIRY|EXPIRES|VERSION|MODEL|ENCODING|ALGORITHM|SCOPE|AUDIENCE|ISSUER|REGION|PROJECT"
    r"|BUCKET|TABLE|DOMAIN|POLICY|PROVIDER|BACKEND|COMMAND)S?"
)
_PLURAL = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)S(?![A-Z])")
_CONNECTION_NAME = re.compile(r"pwd|accountkey|sharedaccesssignature", re.IGNORECASE)
_CONNECTION_PAIR = re.compile(r"""(?:^|[;\s])([\w.-]{1,64}) ?= ?('[^']*'|"[^"]*"|\{[^}]*}|[^;\s]+)""")
_WORD = re.compile(r"([a-z]*|[A-Z]*|([A-Z]?[a-z]{2,})+)\d{0,4}|\d{1,8}")
_LONGEST_CODE = 7
"""Of the parts of a name that are no words, such as `4o` and `8x22B`."""
# Anything shorter is a placeholder such as "unused", which ordinary text may hold too.
_LONG_ENOUGH = re.compile(r"(?=.*\d).{10,}|.{20,}", re.DOTALL)
# Ids and hashes are in one letter case, and names have few digits.
_RANDOM_RUN = re.compile(r"(?<![^\W_])(?=[^\W_]*[a-z])(?=[^\W_]*[A-Z])(?=([A-Za-z]*\d){3})[A-Za-z\d]{20,}")
_USER_INFO = re.compile(r"""(?<=://)(?P<user>[^/?#\s:@"']*)(:(?P<password>[^/?#\s"']*))?@""")
_QUERY_PAIR = re.compile(r"""(?<=[?&;])(?P<name>[\w.-]{1,64})=(?P<value>[^&;#\s"']+)""")
_HEADER_VALUE = re.compile(r"""\b(Bearer|Basic|[Cc]ookie["']?[:=]) +["']?(?P<value>[\w.~+/=%-]+(; ?[\w.~+/=%-]+)*)""")

type Span = tuple[int, int]

named_by_settings: set[str] = set()
"""The environment variables that a setting has named as holding a credential."""


ENV_FILE_NAMES = "EVALFW_ENV_FILE_NAMES"
"""The variable that lists those which came from `.env`. A launcher's workers inherit it with them."""


def read_secret(variable: str) -> str | None:
    """The value of an environment variable, which is masked from then on."""
    named_by_settings.add(variable)
    return os.environ.get(variable, "").strip() or None


def secret_headers(variables: Mapping[str, str], key: str) -> dict[str, str]:
    """Headers, or a query's parameters, whose values are in the named environment variables."""
    headers = {}
    for header, variable in variables.items():
        if (value := read_secret(variable)) is None:
            raise ConfigError(f"{key}.{header} names the environment variable {variable}, which is not set.")
        headers[header] = value
    return headers


def secrets_in_environment() -> dict[str, list[str]]:
    """For each variable that holds a credential: the credential, and any parts of it that can leak on their own."""
    found = {}
    from_env_file = _names_in_env_file()
    for name, raw in os.environ.items():
        value = raw.strip()
        candidates = []
        is_secret = holds_credential(name, value) or (name in from_env_file and _looks_like_key(name, value))
        if name in named_by_settings or (is_secret and not is_existing_path(value)):
            candidates = [value, *_parts_of_header(value), *_items_of_list(name, value)]
        elif "://" in value:
            candidates = [value[start:end] for start, end in credentials_in_urls(value)]
            candidates += [unquote(candidate) for candidate in candidates]
        candidates += _credentials_in_connection_string(value)
        if secrets := [each for each in dict.fromkeys(candidates) if _LONG_ENOUGH.fullmatch(each)]:
            found[name] = secrets
    return found


def _names_in_env_file() -> set[str]:
    """Whether the command loaded it, or the user's program did."""
    names = set(os.environ.get(ENV_FILE_NAMES, "").split())
    if (file := Path(".env")).is_file():
        from dotenv.parser import parse_stream

        with suppress(OSError, UnicodeError), file.open(encoding="utf-8-sig") as lines:
            names |= {binding.key for binding in parse_stream(lines) if binding.key}
    return names


def holds_credential(variable: str, value: str) -> bool:
    """A variable's name may go on after the credential's, as in `SHOP_API_KEY_2`, or be its plural."""
    if is_credential(variable, value):
        return True
    words = re.findall(r"[A-Z]+|\d+", _PLURAL.sub(r"\1", variable.upper()))
    # Tokens in the plural are as often a model's as a service's.
    is_doubtful = "TOKENS" in variable.upper()
    for end in range(len(words), 0, -1):
        name = "_".join(words[:end])
        last = words[end - 1]
        if _ORDINARY_NAME.search(name):
            return False
        if is_name_of_credential(name):
            return not is_doubtful or not _reads_as_words(value)
        if _POSSIBLE_NAME.search(name) and (last == "KEY" or not is_doubtful) and not _reads_as_words(value):
            return True
        if _ABOUT_IT.fullmatch(last):
            return False
        if not _WHICH_ONE.fullmatch(last):
            is_doubtful = True
    return False


def _looks_like_key(variable: str, value: str) -> bool:
    """`.env` holds keys under any name, but also addresses and models' names, which a config must be free to use."""
    if "://" in value or " " in value or _ABOUT_IT.fullmatch(variable.upper().rpartition("_")[2]):
        return False
    return any(len(word) > _LONGEST_CODE and not _reads_as_words(word) for word in re.split(r"[-_./:]", value))


def may_name_credential(variable: str) -> bool:
    """Whatever its value, for where it is better to leave out too much."""
    words = re.findall(r"[A-Z]+", _PLURAL.sub(r"\1", variable.upper()))
    return variable in named_by_settings or any(
        _SURE_NAME.search(word) or _POSSIBLE_NAME.search(word) for word in words
    )


def is_credential(name: str, value: str) -> bool:
    """`SHOP_API_KEY` always holds one. `SHOP_KEY` does unless its value reads as words, like `orders_2026_eu`."""
    if is_name_of_credential(name):
        return True
    if _ORDINARY_NAME.search(name) or not _POSSIBLE_NAME.search(name):
        return False
    return not _reads_as_words(value)


def _reads_as_words(value: str) -> bool:
    return all(_WORD.fullmatch(word) for word in re.split(r"[\W_]+", value))


@cache
def is_name_of_credential(name: str) -> bool:
    return bool(_SURE_NAME.search(name)) and not _ORDINARY_NAME.search(name)


def is_sent_credential(name: str, value: str) -> bool:
    """For a header or a query's parameter, where a random value is taken for a credential whatever its name."""
    if is_credential(name, value):
        return True
    return bool(_RANDOM_RUN.search(value)) and not _ORDINARY_NAME.search(name)


def credentials_in_urls(text: str) -> Iterator[Span]:
    """Where the addresses in a text have a password, a token in place of a user's name, or a key in the query."""
    for match in _USER_INFO.finditer(text):
        if match["password"]:
            yield match.span("password")
        elif _LONG_ENOUGH.fullmatch(match["user"]):
            yield match.span("user")
    for match in _QUERY_PAIR.finditer(text):
        if is_sent_credential(match["name"], match["value"]):
            yield match.span("value")


def credentials_in_headers(text: str) -> Iterator[Span]:
    """Where a text quotes the value of an Authorization or a Cookie header."""
    for match in _HEADER_VALUE.finditer(text):
        if _LONG_ENOUGH.fullmatch(match["value"]):
            yield match.span("value")


def _parts_of_header(value: str) -> list[str]:
    """The token of `Bearer TOKEN`, and each value of `a=ONE; b=TWO`."""
    return re.findall(r"^\w+ (\S+)$", value) + re.findall(r"(?:^|; ?)[\w.-]+=([^;\s]+)", value)


def _items_of_list(variable: str, value: str) -> list[str]:
    """Each key of `ONE,TWO`. Under a name in the plural, they may be set apart in other ways too."""
    separator = r"""[][{}"',;:|\s]+""" if _PLURAL.search(variable.upper()) else r",\s*(?=[\w-])"
    return [item for item in re.split(separator, value) if not _reads_as_words(item)]


def _credentials_in_connection_string(text: str) -> Iterator[str]:
    """As in `AccountName=shop;AccountKey=...` and `host=db password=...`."""
    for name, written in _CONNECTION_PAIR.findall(text):
        value = written[1:-1] if written[0] in "'\"{" else written
        if (is_name_of_credential(name) or _CONNECTION_NAME.fullmatch(name)) and not is_existing_path(value):
            yield value


def is_existing_path(value: str) -> bool:
    """A variable such as GOOGLE_APPLICATION_CREDENTIALS names the file that holds the secret."""
    return os.sep in value and os.path.exists(value)  # noqa: PTH110
