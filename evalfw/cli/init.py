"""`evalfw init`: a small project that runs with no key."""

import argparse
from pathlib import Path

from evalfw.cli.terminal import show
from evalfw.core.errors import Exit
from evalfw.core.files import explaining_write, write_atomically

_STARTER = Path(__file__).parents[1] / "demos" / "starter"


def main(arguments: list[str]) -> Exit:
    argparse.ArgumentParser("evalfw init", description="Write a starting conf/ and dataset here.").parse_args(arguments)
    for source in sorted(_STARTER.rglob("*.*")):
        path = source.relative_to(_STARTER)
        if path.exists():
            show([f"Kept your {path}"])
            continue
        with explaining_write(path):
            write_atomically(path, source.read_bytes())
        show([f"Wrote {path}"])
    show(["", "Run it with: evalfw experiment=starter"])
    return Exit.DONE
