"""`evalfw init`: a small project that runs with no key."""

import argparse
from pathlib import Path

from evalfw.cli.terminal import show
from evalfw.errors import ConfigError, Exit

_STARTER = Path(__file__).parents[1] / "demos" / "starter"


def main(arguments: list[str]) -> Exit:
    argparse.ArgumentParser("evalfw init", description="Write a starting conf/ and dataset here.").parse_args(arguments)
    for source in sorted(_STARTER.rglob("*.*")):
        path = source.relative_to(_STARTER)
        if path.exists():
            show([f"Kept your {path}"])
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source.read_bytes())
        except OSError as error:
            raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
        show([f"Wrote {path}"])
    show(["", "Run it with: evalfw experiment=starter"])
    return Exit.DONE
