"""`evalfw init`: a small project that runs with no key."""

from pathlib import Path

from evalfw.cli.main import command_parser
from evalfw.cli.terminal import show
from evalfw.core.errors import Exit
from evalfw.core.files import explaining_write, write_atomically

_STARTER = Path(__file__).parents[1] / "demos" / "starter"

_HELP = """\
Writes a small example project into the current folder: a dataset of support replies
(data/support.csv), a judge (conf/judge/polite.yaml), and an experiment, which is a file of settings
for a run (conf/experiment/starter.yaml). Files that already exist are kept.

examples:
  # Write the project, and then run it.
  evalfw init
  evalfw experiment=starter"""


def main(arguments: list[str]) -> Exit:
    command_parser("init", _HELP).parse_args(arguments)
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
