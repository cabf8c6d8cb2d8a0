"""`evalfw compare A B`."""

from evalfw.cli.main import command_parser
from evalfw.cli.stored import with_progress
from evalfw.cli.summary import conclude
from evalfw.commands.compare import compare_runs
from evalfw.core.errors import Exit

_HELP = """\
Tells whether run B is better or worse than run A. The command pairs their cases by id, and
concludes "better", "worse" or "cannot tell" for each measure. "Cannot tell" means that chance
could explain the difference. It also shows the cases that went from pass to fail or back, and the
settings that differ. It reads stored scores, and exits with 0 whichever run is better.

settings:
  judge=pairwise          instead, ask a model which of each case's two outputs is better
  model=PROVIDER:NAME     the model to ask, with judge=pairwise
  out=FOLDER              where the comparison's report and other files go
  store=FOLDER            the folder in which runs are stored (default: .evalfw)

examples:
  # Make two runs, and compare them.
  evalfw experiment=starter out=before
  evalfw experiment=starter out=after
  evalfw compare before after
  # Ask a model to compare their outputs.
  evalfw compare before after judge=pairwise model=openai:gpt-6-luna"""


def main(arguments: list[str]) -> Exit:
    parser = command_parser("compare", _HELP)
    parser.add_argument("a", metavar="A", help="the earlier run: its id, `latest`, its out folder, or a baseline file")
    parser.add_argument("b", metavar="B", help="the later run, named in the same way")
    parser.add_argument("words", nargs="*", metavar="key=value", help="the settings below")
    parsed = parser.parse_args(arguments)
    return conclude(with_progress(lambda progress: compare_runs(parsed.a, parsed.b, parsed.words, progress)))
