"""`evalfw align [RUN] [key=value ...]`."""

from evalfw.cli.stored import parse_words, with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.judge_tests import alignment_spec
from evalfw.core.errors import Exit
from evalfw.workflows.evaluate import evaluate

_HELP = """\
Improves a judge from people's labels. A model reads the cases on which the judge and people
disagree, and revises the judge's rubric. The best revision is then tested on labels that were held
out. If it agrees with people better than the old judge does, it is saved as NAME_aligned.yaml.
The command needs about 60 labels at least, and usually 200 or more to show an improvement.

RUN is a stored run whose outputs you labelled with `evalfw label`: its id, `latest`, or its out
folder. Leave it out to take the labels from a file.

settings:
  dataset.path=FILE       outputs with a `label` column that holds people's grades
  judge=NAME              the one judge to improve
  model=PROVIDER:NAME     the model that the judge uses
  align.model=MODEL       the model that revises the rubric (default: the judge's)
  align.rounds=N          how many rounds of revision to make (default: 3)
  align.proposals=N       how many revisions to try in each round (default: 2)
  run.budget_usd=DOLLARS  the most to spend; expect about six model calls for each label

example:
  evalfw align dataset.path=labelled.csv judge=correctness model=openai:gpt-6-luna"""


def main(arguments: list[str]) -> Exit:
    spec = alignment_spec(parse_words("align", arguments, _HELP))
    return conclude(with_progress(lambda progress: evaluate(spec, progress)))
