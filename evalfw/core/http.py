"""An HTTP session that honours the machine's proxy and certificate settings."""

import os
import ssl
import urllib.request
from collections.abc import Mapping

import aiohttp
from yarl import URL

from evalfw.core.errors import ConfigError, TooLarge

_CHUNK_BYTES = 2**16


def open_session(url: str, headers: Mapping[str, str], ca_bundle: str | None = None) -> aiohttp.ClientSession:
    """A session for one address. Callers set their own deadline and their own limit on open requests."""
    address = URL(url)
    if address.scheme not in ("http", "https") or not address.host:
        raise ConfigError(f"{url!r} is not a web address: it should start with http:// or https://.")
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=_trust(ca_bundle) if address.scheme == "https" else True),
        headers={"Content-Type": "application/json", **headers},
        proxy=_proxy(address),  # Found once: trust_env would look in a thread for every request, and send ~/.netrc.
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
    )


def _proxy(address: URL) -> str | None:
    proxies = urllib.request.getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(f"{address.host}:{address.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _trust(ca_bundle: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()  # Reads SSL_CERT_FILE and SSL_CERT_DIR.
    if not context.get_ca_certs():  # python.org's builds for macOS start with no certificates.
        import certifi

        context.load_verify_locations(certifi.where())
    if extra := ca_bundle or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"):
        try:
            context.load_verify_locations(extra)
        except OSError as error:
            raise ConfigError(f"Cannot read the CA bundle {extra}: {error}") from None
    return context


async def read_body(response: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    """The limit is on the body once it is decompressed. Raises `TooLarge` past it, having read no more."""
    body = bytearray()
    while chunk := await response.content.read(_CHUNK_BYTES):
        body += chunk
        if len(body) > most_bytes:
            raise TooLarge(f"the reply (HTTP {response.status}) is larger than {most_bytes // 10**6} MB")
    return bytes(body)
