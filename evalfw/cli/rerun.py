"""`evalfw rerun RUN`."""

from evalfw.cli.stored import parse, with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.stored import rerun_run
from evalfw.core.errors import Exit

_HELP = """\
Repeats a stored run without the cache, so the target and the judges are all called again. The
command then shows what changed in the settings and in the results. RUN may also be the path of
the config.yaml that a run wrote.

settings:
  KEY=VALUE               any setting of a run that should differ this time
  store=FOLDER            the folder in which runs are stored (default: .evalfw)

examples:
  evalfw rerun latest
  evalfw rerun latest model=openai:gpt-6-sol"""


def main(arguments: list[str]) -> Exit:
    parsed = parse("rerun", arguments, _HELP)
    return conclude(with_progress(lambda progress: rerun_run(*parsed, progress)))
