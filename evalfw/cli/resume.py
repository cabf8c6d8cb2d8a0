"""`evalfw resume RUN`."""

from evalfw.cli.stored import parse, with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.stored import resume_run
from evalfw.core.errors import Exit

_HELP = """\
Finishes a run that was interrupted, or that stopped at an outage or a spent budget. Only the
missing work is done. If the run is already finished, the command retries its judge errors and
target errors in a new run, which keeps all the other results.

settings (they may change how the work is done, but not what is measured):
  run.budget_usd=DOLLARS  a new budget for the whole run, including what it has already spent
  run.max_calls=N         a new limit on the number of model calls
  run.concurrency=N       the most requests open to one model at a time
  model.timeout_s=N       how many seconds to wait for a model's reply
  model.base_url=URL      a new address for the model
  store=FOLDER            the folder in which runs are stored (default: .evalfw)

examples:
  evalfw resume latest
  evalfw resume latest run.budget_usd=20"""


def main(arguments: list[str]) -> Exit:
    parsed = parse("resume", arguments, _HELP)
    return conclude(with_progress(lambda progress: resume_run(*parsed, progress)))
