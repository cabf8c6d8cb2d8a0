"""`evalfw rejudge RUN`."""

from evalfw.cli.stored import parse, with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.stored import rejudge_run
from evalfw.core.errors import Exit

_HELP = """\
Scores the outputs of a stored run with other judges or models, and stores the result as a new run.
Your app is not called again. Add -m to make one run for each of several judges or models.

settings:
  judge=NAME,NAME         the judges to use (default: those of the stored run)
  model=PROVIDER:NAME     the model that the judges use
  store=FOLDER            the folder in which runs are stored (default: .evalfw)

examples:
  evalfw rejudge latest judge=conciseness
  evalfw rejudge latest -m model=openai:gpt-6-luna,openai:gpt-6-sol"""


def main(arguments: list[str]) -> Exit:
    parsed = parse("rejudge", arguments, _HELP)
    return conclude(with_progress(lambda progress: rejudge_run(*parsed, progress)))
