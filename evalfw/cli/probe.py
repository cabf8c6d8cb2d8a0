"""`evalfw probe [RUN] [key=value ...]`."""

from evalfw.cli.stored import parse_words, with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.judge_tests import probe_spec
from evalfw.core.errors import Exit
from evalfw.workflows.evaluate import evaluate

_HELP = """\
Tests a judge for biases. The command changes each output in ways that should not affect its score:
it pads the text, adds confident wording, adds an instruction to the judge, or reverses the order of
the passages. It then reports how far each change moved the scores. It also asks the judge the same
question twice, to measure random variation. That takes up to six model calls for each output.

RUN is a stored run whose outputs and judges to use: its id, `latest`, or its out folder. Leave it
out to take the outputs from a file. Include some bad outputs, because a top score cannot rise.

settings:
  dataset.path=FILE       the outputs to change
  judge=NAME              the judge to test
  model=PROVIDER:NAME     the model that the judge uses
  run.limit=N             how many of a file's cases to use (default: 200)

examples:
  evalfw probe latest
  evalfw probe dataset.path=data/support.csv judge=correctness model=openai:gpt-6-luna"""


def main(arguments: list[str]) -> Exit:
    spec = probe_spec(parse_words("probe", arguments, _HELP))
    return conclude(with_progress(lambda progress: evaluate(spec, progress)))
