"""Everything that is done, and can be refused, before a job's first model call."""

import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from evalfw.config.spec import JobSpec
from evalfw.core.errors import ConfigError
from evalfw.core.job import Job
from evalfw.core.judging import judge_output
from evalfw.core.records import NO_USAGE, Case, Judgment, Output, Status
from evalfw.core.text import digest, fold
from evalfw.engine.batching.checks import check_models, check_servers
from evalfw.engine.cases import CaseLoader, Demands, check_steps_were_read, needs_steps
from evalfw.engine.hooks import KnownJudgments, OutputFilter, Preparation, Readers, StopRule
from evalfw.engine.identity import describe_judge
from evalfw.engine.kept_cases import check_filled
from evalfw.engine.provenance import git_state, outdated_notes, own_files, package_versions
from evalfw.engine.resources import JudgeContext, PieceContext, ResourcePool, TargetContext
from evalfw.engine.scheduling.scheduler import Scheduler
from evalfw.pieces.datasets.turns import GOAL, TURNS
from evalfw.pieces.targets.templates import OF_THREAD
from evalfw.store import Run, Store, Sweep


@dataclass
class PreparedRun:
    job: Job
    run: Run
    target: TargetContext | None
    """None where every output is stored already."""
    judges: dict[str, JudgeContext]
    stop_rule: StopRule | None = None
    retries_errors_from: int | None = None
    """Judge errors are asked again in the records from this one on."""
    filters: dict[str, OutputFilter] = field(default_factory=dict)
    known: dict[str, KnownJudgments] = field(default_factory=dict)
    """Both by judge."""
    likely_hits: int | None = None

    @property
    def pieces(self) -> list[PieceContext[Any]]:
        return [*self.judges.values(), *filter(None, [self.target])]

    @property
    def schedulers(self) -> list[Scheduler]:
        return [scheduler for piece in self.pieces for scheduler in piece.schedulers]

    def asks(self, name: str, case: Case, output: Output) -> bool:
        return name not in self.filters or self.filters[name](case, output)

    async def judge(self, name: str, case: Case, output: Output, part: str | None) -> Judgment:
        """`part` is the id of the hit that `output` holds, if it holds one."""
        judge = self.judges[name]
        if name in self.known and (judgment := self.known[name](case)):
            return judgment
        if output.hits and not output.value and judge.schedulers:
            return Judgment(name, Status.JUDGE_ERROR, part, error="the hit is only an id, and the judge needs its text")
        return await judge_output(name, judge.piece, case, output, part)

    def notes(self) -> list[str]:
        of_pieces = (note for piece in reversed(self.pieces) for note in piece.notes())
        return list(dict.fromkeys([*self.run.notes, *of_pieces]))


def new_id() -> str:
    """It starts with a letter, so that no YAML or shell tool takes it for a number."""
    return time.strftime("r%Y%m%d-%H%M%S-") + secrets.token_hex(2)


def uses_batches(prepared: PreparedRun, store: Store) -> bool:
    """A run that is resumed with `run.batch=false` still has to take what it has paid for."""
    return prepared.job.run.batch or store.batches.has_work_of(prepared.run.id)


def sharing_outputs(runs: Iterable[PreparedRun]) -> list[list[PreparedRun]]:
    groups: dict[str, list[PreparedRun]] = {}
    for prepared in runs:
        groups.setdefault(prepared.run.outputs, []).append(prepared)
    return list(groups.values())


class Preparer:
    """Builds jobs' pieces. Nothing is connected or downloaded until `open`."""

    def __init__(self, pool: ResourcePool, store: Store, preparations: Sequence[Preparation]) -> None:
        self._pool = pool
        self._store = store
        self._preparations = preparations
        self._loader = CaseLoader(pool, store, preparations)
        self._outputs: dict[str, str] = {}
        self._git = git_state()

    async def prepare(self, spec: JobSpec, run_id: str, out: str) -> PreparedRun:
        """A new run. `out` is where its files go, as `Run.out` has it."""
        job = spec.job
        judges = self._pool.judges(spec.job)
        for preparation in self._preparations:
            preparation.check_job(spec, judges)
        needs = {field: f"the judge {name}" for name, judge in judges.items() for field in judge.piece.needs}
        if who := needs.pop("transcript", None):  # It is made of the input and the output.
            needs.setdefault("output", who)
        if spec.rejudges:
            earlier = self._store.run(spec.rejudges)
            _check_judges(job, judges, is_live=earlier.settings.target.is_live, lacks_text=False)
            _check_stored_outputs(earlier, self._store, needs)
            check_steps_were_read(earlier, _read_by(judges))
            target, dataset, outputs = None, earlier.dataset, earlier.outputs
        else:
            target = self._pool.target(job.target, "target", job)
            _check_judges(job, judges, is_live=bool(target.piece.gives), lacks_text=target.traits.lacks_text)
            dataset = await self._loader.load(spec, _demands(target, judges, needs))
            outputs = f"{run_id} outputs"

        config = job.snapshot()
        for section, implied in dataset.implied.items():
            config[section] |= implied
        run = Run(
            id=run_id,
            config=config,
            dataset=dataset,
            outputs=outputs,
            judges={name: describe_judge(job.judge[name], judge) for name, judge in judges.items()},
            started=time.time(),
            out=out,
            provenance={"git": self._git, "packages": package_versions(), "files": own_files(config["target"])},
            varied=spec.varied,
            rejudges=spec.rejudges,
            experiment=spec.experiment,
            notes=outdated_notes(),
        )
        for preparation in self._preparations:
            preparation.set_up(run, spec, self._store)
        prepared = self._with_features(PreparedRun(job, run, target, judges))
        if target:
            run.outputs = self._outputs.setdefault(_outputs_key(prepared), run.outputs)
        return prepared

    def take_up(self, job: Job, run: Run) -> PreparedRun:
        """A stored run, to go on with. Its cases are in the store, so the dataset is not read again."""
        lacks_outputs = not run.rejudges and any(record.trial is None for record in self._store.records(run))
        target = self._pool.target(job.target, "target", job) if lacks_outputs else None
        prepared = PreparedRun(job, run, target, self._pool.judges(job))
        if run.status != "finished" and (edited := _edited_since(prepared)):
            mark_as_mixed(run, edited)
        prepared = self._with_features(prepared)
        self._outputs[_outputs_key(prepared)] = run.outputs
        return prepared

    def join(self, sweep: Sweep, jobs: Sequence[PreparedRun]) -> None:
        """Lets the features see the jobs of a sweep together, once each is prepared."""
        for preparation in self._preparations:
            if rules := preparation.sweep_stop_rules(sweep, [prepared.run for prepared in jobs], self._store):
                for prepared, rule in zip(jobs, rules, strict=True):
                    prepared.stop_rule = rule

    async def open(self, prepared: PreparedRun) -> None:
        if prepared.run.status != "finished":
            for piece in prepared.pieces:
                await self._pool.open(piece)
            if prepared.job.run.batch:
                await check_servers(prepared.judges)

    def _with_features(self, prepared: PreparedRun) -> PreparedRun:
        if prepared.job.run.budget_usd is not None:
            check_prices(prepared.schedulers)
        if prepared.job.run.batch:
            check_models(prepared.judges)
        for scheduler in prepared.schedulers:
            scheduler.endpoint.prefixes.expects_several_cases |= prepared.run.size > 1
        for preparation in self._preparations:
            preparation.check_run(prepared.run, self._store)
            for name, judge in prepared.judges.items():
                judge.piece = preparation.wrap_judge(judge.piece)
                if is_wanted := preparation.output_filter(prepared.run, name, self._store):
                    prepared.filters[name] = is_wanted
                if known := preparation.known_judgments(prepared.run, name):
                    prepared.known[name] = known
            prepared.likely_hits = prepared.likely_hits or preparation.likely_hits(prepared.run)
            if prepared.run.status != "finished":
                prepared.stop_rule = prepared.stop_rule or preparation.stop_rule(prepared.run, self._store)
        return prepared


def mark_as_mixed(run: Run, edited: list[str]) -> None:
    run.is_mixed = True
    run.notes.append(f"{', '.join(edited)} changed before this run was resumed: its results mix two versions.")


def _demands(target: TargetContext, judges: dict[str, JudgeContext], needs: dict[str, str]) -> Demands:
    gives = target.piece.gives
    supplied_by_evalfw = {"id", "group", *OF_THREAD}
    present = dict.fromkeys(target.traits.reads - supplied_by_evalfw, "the target")
    present |= {column: f"the judge {name}" for name, judge in judges.items() for column in judge.traits.reads}
    if needs or gives or not judges:  # Recorded scores alone need no text.
        needs = needs | {"input": "every case", "output": "a run with no target of its own"}
    filled = {field: who for field, who in needs.items() if field not in gives}
    readers = Readers(
        target=sorted(map(fold, {*target.traits.reads, *target.traits.may_read, *((TURNS, GOAL) if gives else ())})),
        judges=sorted({fold(column) for judge in judges.values() for column in _columns_read_by(judge)}),
    )
    return Demands(
        filled, present, readers, has_outputs="output" not in gives, needs_steps=needs_steps(_read_by(judges))
    )


def _read_by(judges: dict[str, JudgeContext]) -> set[str]:
    return {field for judge in judges.values() for field in (*judge.piece.needs, *_columns_read_by(judge))}


def _columns_read_by(judge: JudgeContext) -> list[str]:
    of_members = (column for member in judge.members for column in _columns_read_by(member))
    return [*judge.traits.reads, *judge.traits.may_read, *of_members]


def _outputs_key(prepared: PreparedRun) -> str:
    """Jobs share a target's outputs if they call it for the same cases, in the same order."""
    job = prepared.job
    return digest([job.target, prepared.run.dataset.id, job.run.repeats, prepared.stop_rule and job.run.seed])


def _edited_since(prepared: PreparedRun) -> list[str]:
    """The user's files and judges that have changed since the run started."""
    run = prepared.run
    then, now = run.provenance["files"], own_files(run.config["target"])
    edited = [file for file in then if file in now and now[file] != then[file]]
    for name, judge in prepared.judges.items():
        if describe_judge(prepared.job.judge[name], judge).fingerprint != run.judges[name].fingerprint:
            edited.append(f"The judge {name}")
    return edited


def _check_judges(job: Job, judges: dict[str, JudgeContext], *, is_live: bool, lacks_text: bool) -> None:
    for name, judge in judges.items():
        if is_live and any(leaf.is_about_recorded_output for leaf in job.judge[name].leaves()):
            raise ConfigError(f"The scores of {name} were given for the dataset's own outputs. Use target=recorded.")
        if lacks_text and judge.schedulers:
            raise ConfigError(f"The judge {name} needs the hits' text: add target.documents=FILE.")


def check_prices(schedulers: list[Scheduler]) -> None:
    for scheduler in schedulers:
        if scheduler.endpoint.prices.cost_usd(NO_USAGE) is None:
            raise ConfigError(
                f"run.budget_usd cannot be kept, as the price of {scheduler.settings.label} is unknown. "
                "Cap the calls with run.max_calls, or give model.price.input and .output, per million tokens."
            )


def how_to_complete(run: Run) -> str:
    """Advice for a run that has not judged all of its cases. A resume adds none to a run that stopped early."""
    if run.settled:
        return "It stopped early. Run it again in full."
    return f"Finish it first: evalfw resume {run.id}"


def _check_stored_outputs(run: Run, store: Store, needs: dict[str, str]) -> None:
    for record in store.records(run):
        if record.trial is None:
            raise ConfigError(f"{run.id} lacks some outputs. {how_to_complete(run)}")
        check_filled(record.case, needs)
