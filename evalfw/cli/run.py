"""`evalfw [key=value ...]`: a run or a sweep."""

import argparse
import textwrap
from importlib.metadata import version
from pathlib import Path

from evalfw.cli.main import VERBS_BY_TASK
from evalfw.cli.stored import with_progress, words_of
from evalfw.cli.summary import conclude
from evalfw.cli.terminal import show
from evalfw.commands.out_folder import replacing_results
from evalfw.commands.settings import Config
from evalfw.config.compose import Composer
from evalfw.config.files import GROUPS, ConfFolders
from evalfw.core.errors import ConfigError, Exit
from evalfw.core.yaml_text import dump
from evalfw.workflows.evaluate import evaluate

_INTRODUCTION = """\
evalfw measures the quality of a search or an LLM app. It sends test cases (the dataset) through
your app (the target), has a model or a rule (the judge) score each output, and stores the results.

To start, type:
  evalfw init                 writes a small example project into the current folder
  evalfw experiment=starter   runs it on a local model (no API key; a 3.1 GB download at first)
  evalfw view                 shows the results in your browser

With no command, evalfw starts a run, which you describe with key=value settings.
`evalfw COMMAND --help` explains each of the commands below."""

_RUN_HELP = """\
main settings of a run (`evalfw --cfg job` shows them all):
  dataset.path=FILE            the test cases, such as a CSV, JSON Lines or xlsx file
  dataset.columns.ROLE=COLUMN  which column holds the input, output, reference, context or id
  target=NAME                  the app to call; leave it out if the dataset has the outputs
  judge=NAME,NAME              the judges that score each output
  judge.NAME.threshold=SCORE   the lowest score that passes
  model=PROVIDER:NAME          the model that the judges use (default: local)
  experiment=NAME              take the settings from conf/experiment/NAME.yaml
  run.limit=N                  use a random sample of N cases
  run.repeats=N                run and judge each case N times
  run.concurrency=N            the most requests open to one model at a time (default: 64)
  run.cache=false              ask the model again, even where its verdict is cached
  run.budget_usd=DOLLARS       stop when the judges' calls have cost this much
  gate.pass_rate=0.8           exit with 1 if less than this share of the cases passes
  gate.baseline=FILE           exit with 1 if the run is worse than a saved baseline
  gate.max_errors=N            how many cases a judge may be unable to score (default: 0)
  store=FOLDER                 the folder in which runs are stored (default: .evalfw)
  out=FOLDER                   where this run's report and other files go

examples (the files are those that `evalfw init` writes):
  # Run the retail search demo, which needs no API key.
  evalfw
  # Score the answers in a file with two judges.
  evalfw dataset.path=data/support.csv judge=correctness,conciseness model=openai:gpt-6-luna
  # Sweep: make one run, called a job, for each model, and show them in one table.
  evalfw -m experiment=starter model=openai:gpt-6-luna,openai:gpt-6-sol

In the results, "95% CI" is the 95% confidence interval: the range in which the true value is
likely to lie, given that your cases are only a sample.

exit codes:
  0  success          2  bad settings or input    4  the results are saved, but not uploaded
  1  the gate failed  3  the run is incomplete    130  interrupted"""


def main(arguments: list[str]) -> Exit:
    parser = _parser()
    with replacing_results(arguments):  # A flag may be mistyped too.
        flags = parser.parse_intermixed_args(arguments)
        composer = Composer(Config, ConfFolders.standard(flags.config_dir))
    if flags.help:
        show([_help(parser, composer)])
    elif flags.version:
        show([f"evalfw {version('evalfw')}"])
    elif flags.info:
        composer.show_info(flags.info, flags.words)
    elif flags.cfg:
        jobs = composer.sweep(words_of(flags)).jobs
        show(["---\n".join(_config(each.job.snapshot(), flags.package) for each in jobs)])
    else:
        with replacing_results(flags.words, composer.conf):
            spec = composer.sweep(words_of(flags))
            return conclude(with_progress(lambda progress: evaluate(spec, progress)))
    return Exit.DONE


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "evalfw", "evalfw [command] [options] [key=value ...]", add_help=False, color=False
    )
    add = parser.add_argument
    add("words", nargs="*", help=argparse.SUPPRESS)
    add("-m", "--multirun", action="store_true", help="sweep: make one run for each value in key=a,b,c")
    add("-c", "--cfg", nargs="?", const="job", choices=["job", "all"], help="print all the settings, and do not run")
    add("-p", "--package", metavar="KEY", help="with --cfg, print only the settings under this key")
    add("--resolve", action="store_true", help=argparse.SUPPRESS)  # The config is always shown resolved.
    add(
        "-i",
        "--info",
        nargs="?",
        const="defaults",
        choices=["defaults", "defaults-tree", "searchpath"],
        help="show which config files Hydra loads, and do not run",
    )
    add("-cd", "--config-dir", type=Path, metavar="DIR", help="a folder of config files to search before ./conf")
    add("-h", "--help", action="store_true", help="show this help")
    add("--version", action="store_true", help="show the version")
    return parser


def _help(parser: argparse.ArgumentParser, composer: Composer) -> str:
    lines = [_INTRODUCTION, ""]
    for task, verbs in VERBS_BY_TASK.items():
        lines += [f"{task}:", *(f"  {verb:10} {purpose}" for verb, purpose in verbs.items()), ""]
    lines += [parser.format_help(), _RUN_HELP, "", "choices (`evalfw list` describes them):"]
    for group in GROUPS:
        if names := composer.conf.options(group):
            lines += textwrap.wrap(f"  {group}={', '.join(names)}", 100, subsequent_indent="    ")
    return "\n".join(lines)


def _config(config: object, package: str | None) -> str:
    if not package:
        return dump(config)
    for key in package.split("."):
        if not isinstance(config, dict) or key not in config:
            raise ConfigError(f"The config has no {package}. `evalfw --cfg job` shows every key.")
        config = config[key]
    return dump(config)
