"""`evalfw calibrate [RUN] [key=value ...]`."""

from evalfw.cli.stored import parse_words, with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.judge_tests import calibration_spec
from evalfw.core.errors import Exit
from evalfw.workflows.evaluate import evaluate

_HELP = """\
Measures how well a judge agrees with people. The judge scores outputs that people have labelled,
and the command concludes "trusted", "not trusted" or "too few labels". The conclusion rests on
Cohen's kappa, a measure of agreement on which 0 is chance and 1 is perfect. The command also
suggests a pass threshold, and saves the result so that later runs can show it.

RUN is a stored run whose outputs you labelled with `evalfw label`: its id, `latest`, or its out
folder. Leave it out to take the labels from a file.

settings:
  dataset.path=FILE             outputs with a `label` column, such as pass or fail
  dataset.columns.label=COLUMN  the column of labels, if it has another name
  judge=NAME                    the judge to measure
  model=PROVIDER:NAME           the model that the judge uses; with -m, several models are ranked
  only=NAME                     with RUN, measure only this one of the run's judges
  gate.kappa=0.7                the kappa needed to be trusted (default: 0.6); if you set it, any
                                other conclusion exits with 1

examples:
  # Run a demo on 60 model-labelled answers, which needs no API key.
  evalfw calibrate
  # Measure a judge against your own labels.
  evalfw calibrate dataset.path=labelled.csv judge=correctness model=openai:gpt-6-luna"""


def main(arguments: list[str]) -> Exit:
    spec = calibration_spec(parse_words("calibrate", arguments, _HELP))
    return conclude(with_progress(lambda progress: evaluate(spec, progress)))
