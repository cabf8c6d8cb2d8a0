"""A LangSmith client that does only what it is asked."""

from langsmith import Client


def connect() -> Client | None:
    """None without a key. With no background queue, every write either is acknowledged or raises."""
    client = Client(
        auto_batch_tracing=False, tracing_sampling_rate=1.0, tracing_mode="langsmith", timeout_ms=(10_000, 60_000)
    )
    return client if client.api_key or client._profile_auth else None
