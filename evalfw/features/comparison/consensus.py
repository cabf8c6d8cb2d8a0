"""How far the judges of a sweep agree with each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evalfw.engine.identity import rubric_of
from evalfw.results.blocks import Figure
from evalfw.results.charts import against_cost
from evalfw.results.metrics import ERROR
from evalfw.results.reducers import MEAN
from evalfw.results.scores import pass_rate
from evalfw.results.sections import Column, Json, JudgeCell, Section, of_judge
from evalfw.results.stopping import widened
from evalfw.results.sweep import AnalysedRun, SweepJobs
from evalfw.stats.means import Estimate


class Consensus(Section):
    """How often a judge's pass or fail is that of the others with its rubric and scale, on the same outputs."""

    judge: str
    agreement: Estimate

    def json(self) -> Json:
        return of_judge(self.judge, agreement_with_others=self.agreement)

    def cells(self) -> Iterator[JudgeCell]:
        yield JudgeCell(self.judge, Column(30, "Agrees with the others"), Figure(self.agreement))


def judges_by_rubric(jobs: SweepJobs) -> list[list[tuple[AnalysedRun, str]]]:
    """The judges of one group ask the same question on the same scale."""
    groups = defaultdict(list)
    for job in jobs.started:
        run = job.summary.run
        for name, info in run.judges.items():
            groups[rubric_of(run.config["judge"][name]), info.bounds].append((job, name))
    return list(groups.values())


def find_consensus(jobs: SweepJobs) -> Iterator[Section]:
    groups = []
    for judges in judges_by_rubric(jobs):
        alike = [(job, name) for job, name in judges if name in job.summary.run.scoring_judges]
        for outputs in {job.summary.run.outputs for job, _ in alike}:
            _add_agreement([(job, name) for job, name in alike if job.summary.run.outputs == outputs])
        found = [(job, each) for job, name in alike for each in job.summary.all(Consensus) if each.judge == name]
        groups.append([(job.summary, each.judge, each.agreement) for job, each in found])
    yield from against_cost("Agreement with the other judges", groups)


def _add_agreement(panel: Sequence[tuple[AnalysedRun, str]]) -> None:
    if len(panel) < 2:
        return
    verdicts = [_verdicts(job, name) for job, name in panel]
    votes = [(cast.count(False), cast.count(True)) for cast in zip(*verdicts, strict=True)]
    for (job, name), own in zip(panel, verdicts, strict=True):
        usual = MEAN.estimate(_shares_agreeing(own, votes), job.reader.measurements.design, (0, 1))
        if agreement := widened(usual, job.summary.run, (0, 1)):
            job.summary = job.summary.adding(Consensus(name, agreement))


def _verdicts(job: AnalysedRun, judge: str) -> list[bool | None]:
    """None where the judge had no say, as after an error of its own or of the target."""
    outcomes, crashes = job.reader.measurements.series[pass_rate(judge)], job.reader.measurements.crashes
    return [bool(outcome) if outcome > ERROR and row not in crashes else None for row, outcome in enumerate(outcomes)]


def _shares_agreeing(verdicts: Sequence[bool | None], votes: Sequence[tuple[int, int]]) -> Iterator[float | None]:
    """The share of the other judges that agree with each verdict. `votes` counts everyone's fails and passes."""
    for verdict, (fails, passes) in zip(verdicts, votes, strict=True):
        others = fails + passes - 1
        if verdict is None or not others:
            yield None
        else:
            others_agreeing = (passes if verdict else fails) - 1
            yield others_agreeing / others
