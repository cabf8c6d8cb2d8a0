"""`evalfw list [group]`: what can be chosen, each with the comment that opens its file."""

from pathlib import Path

from evalfw.cli.main import command_parser
from evalfw.cli.terminal import Styled, show, table
from evalfw.config.files import GROUPS, ConfFolders
from evalfw.core.errors import ConfigError, Exit, suggest

_PURPOSES = {
    "target": "The app that gives the outputs",
    "dataset": "Where the test cases come from",
    "judge": "What scores each output",
    "model": "The model that the judges use",
    "tracker": "Where the results are uploaded",
    "experiment": "Saved settings for a run",
}

_HELP = """\
Lists the choices for each part of a run, with a line about each. You select one with GROUP=NAME,
as in judge=correctness. The list includes your own files in ./conf, which are marked "(yours)" and
are described by the comment on their first line.

examples:
  evalfw list
  evalfw list judge"""


def main(arguments: list[str]) -> Exit:
    parser = command_parser("list", _HELP)
    parser.add_argument("group", nargs="?", help=f"list only this group: one of {', '.join(GROUPS)}")
    wanted = parser.parse_args(arguments).group
    if wanted and wanted.removesuffix("s") not in GROUPS:
        raise ConfigError(f"No group named {wanted!r}. {suggest(wanted, GROUPS)}")
    conf = ConfFolders.standard()
    lines: list[str | Styled] = []
    for group in [wanted.removesuffix("s")] if wanted else GROUPS:
        if rows := [[f"  {name}", _about(file)] for name, file in conf.options(group).items()]:
            lines += [*table([[f"{group}=", _PURPOSES[group]], *rows], left_aligned=2), ""]
    show(lines[:-1] or ["There are none yet. `evalfw init` writes some to start from."])
    return Exit.DONE


def _about(file: Path) -> str:
    first = file.read_text(encoding="utf-8-sig", errors="replace").partition("\n")[0]
    about = first.removeprefix("#").strip() if first.startswith("#") and "@package" not in first else ""
    return f"{about} (yours)".strip() if file.is_relative_to(Path("conf").resolve()) else about
