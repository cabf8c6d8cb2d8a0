"""`evalfw drift [RUN] [key=value ...]`."""

from evalfw.cli.stored import parse_words, with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.drift import drift
from evalfw.core.errors import Exit

_HELP = """\
Tells whether quality has fallen over time, since when, and by how much. It then says whether the
cause is the traffic (users ask harder things), the judge (its model has changed) or the app. The
command exits with 1 if quality has fallen, so you can run it from cron.

RUN is a stored run whose cases have a time: its id, `latest`, or its out folder. Leave it out to
judge a log, traces or a guard's decisions now.

settings:
  dataset.path=FILE       a log of your app's inputs and outputs, with a `time` column
  dataset=NAME            or production data: langsmith_traces, weave_traces or decisions
  judge=NAME              the judge whose scores to watch; `recorded` reads a `score` column
  model=PROVIDER:NAME     the model that the judge uses
  dataset.slices=COLUMN   columns such as locale or topic, to check for a change in the traffic
  drift.time=COLUMN       the column of times, if it has an unusual name
  drift.recheck=N         how many outputs from each side of a fall to judge again; 0 for none

examples:
  evalfw drift dataset.path=log.csv judge=relevance model=openai:gpt-6-luna
  evalfw drift dataset.path=log.csv judge=recorded dataset.slices=locale"""


def main(arguments: list[str]) -> Exit:
    words = parse_words("drift", arguments, _HELP)
    return conclude(with_progress(lambda progress: drift(words, progress)))
