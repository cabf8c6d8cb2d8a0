"""`evalfw [key=value ...]`: a run or a sweep."""

import argparse
from importlib.metadata import version
from pathlib import Path

from evalfw.cli.main import VERBS
from evalfw.cli.stored import with_progress, words_of
from evalfw.cli.summary import conclude
from evalfw.cli.terminal import show
from evalfw.commands.settings import Config
from evalfw.config.compose import Composer
from evalfw.config.files import GROUPS, ConfFolders
from evalfw.core.errors import ConfigError, Exit
from evalfw.core.yaml_text import dump
from evalfw.workflows.evaluate import evaluate

_EXAMPLES = """examples:
  evalfw                          the retail demo, which needs no key
  evalfw dataset.path=qa.csv judge=correctness,conciseness model=openai:gpt-6-luna
  evalfw -m judge=relevance_1to5,relevance_0to3
  evalfw experiment=NAME          a file in ./conf/experiment

common keys:
  dataset.path, dataset.columns.ROLE, judge.NAME.threshold, run.limit, run.repeats,
  run.concurrency, run.cache, gate.max_errors, store, out (--cfg job shows them all)"""


def main(arguments: list[str]) -> Exit:
    parser = _parser()
    flags = parser.parse_intermixed_args(arguments)
    composer = Composer(Config, ConfFolders.standard(flags.config_dir))
    if flags.help:
        show([_help(parser, composer)])
    elif flags.version:
        show([f"evalfw {version('evalfw')}"])
    elif flags.info:
        composer.show_info(flags.info, flags.words)
    else:
        spec = composer.sweep(words_of(flags))
        if not flags.cfg:
            return conclude(with_progress(lambda progress: evaluate(spec, progress)))
        show(["---\n".join(_config(each.job.snapshot(), flags.package) for each in spec.jobs)])
    return Exit.DONE


def _parser() -> argparse.ArgumentParser:
    description = "Runs a target over a dataset, and has judges score what it gives."
    parser = argparse.ArgumentParser(
        "evalfw", "evalfw [command] [options] [key=value ...]", description, add_help=False
    )
    add = parser.add_argument
    add("words", nargs="*", help=argparse.SUPPRESS)
    add("-m", "--multirun", action="store_true", help="sweep over values separated by commas")
    add("-c", "--cfg", nargs="?", const="job", choices=["job", "all"], help="show the whole config, and do not run")
    add("-p", "--package", metavar="KEY", help="with --cfg, show only this part")
    add("--resolve", action="store_true", help=argparse.SUPPRESS)  # The config is always shown resolved.
    add(
        "-i",
        "--info",
        nargs="?",
        const="defaults",
        choices=["defaults", "defaults-tree", "searchpath"],
        help="show how Hydra composes it",
    )
    add("-cd", "--config-dir", type=Path, metavar="DIR", help="a folder of configs to use before ./conf")
    add("-h", "--help", action="store_true", help="show this help")
    add("--version", action="store_true", help="show the version")
    return parser


def _help(parser: argparse.ArgumentParser, composer: Composer) -> str:
    commands = [f"  {verb:9} {purpose}" for verb, purpose in VERBS.items()]
    choices = [f"  {group}={', '.join(names)}" for group in GROUPS if (names := composer.conf.options(group))]
    return "\n".join([parser.format_help(), "commands:", *commands, "", "choices:", *choices, "", _EXAMPLES])


def _config(config: object, package: str | None) -> str:
    if not package:
        return dump(config)
    for key in package.split("."):
        if not isinstance(config, dict) or key not in config:
            raise ConfigError(f"The config has no {package}.")
        config = config[key]
    return dump(config)
