"""Tells credentials from ordinary values, in the environment and in a config."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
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
_WORD = re.compile(r"([a-z]*|[A-Z]*|([A-Z]?[a-z]{2,})+)\d{0,4}|\d{1,8}")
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
    for name, raw in os.environ.items():
        value = raw.strip()
        if name in named_by_settings or (is_credential(name, value) and not is_existing_path(value)):
            candidates = [value, *_parts_of_header(value)]
        elif "://" in value:
            candidates = [value[start:end] for start, end in credentials_in_urls(value)]
            candidates += [unquote(candidate) for candidate in candidates]
        else:
            continue
        if secrets := [each for each in dict.fromkeys(candidates) if _LONG_ENOUGH.fullmatch(each)]:
            found[name] = secrets
    return found


def is_credential(name: str, value: str) -> bool:
    """`SHOP_API_KEY` always holds one. `SHOP_KEY` does unless its value reads as words, like `orders_2026_eu`."""
    if is_name_of_credential(name):
        return True
    if _ORDINARY_NAME.search(name) or not _POSSIBLE_NAME.search(name):
        return False
    return not all(_WORD.fullmatch(word) for word in re.split(r"[\W_]+", value))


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


def is_existing_path(value: str) -> bool:
    """A variable such as GOOGLE_APPLICATION_CREDENTIALS names the file that holds the secret."""
    return os.sep in value and os.path.exists(value)  # noqa: PTH110
