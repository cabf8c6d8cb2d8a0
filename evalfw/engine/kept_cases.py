"""Rows that were passed from Python are gone once the call ends. The cases that were stored of them stand in."""

from collections.abc import Iterable, Mapping

from evalfw.config.spec import JobSpec
from evalfw.core import live
from evalfw.core.errors import ConfigError
from evalfw.core.fields import field_value
from evalfw.core.protocols import Table
from evalfw.core.records import Case, Output
from evalfw.core.text import is_blank
from evalfw.engine.hooks import DatasetReading
from evalfw.pieces.datasets.cases import MAY_BE_BLANK
from evalfw.pieces.datasets.memory import MEMORY
from evalfw.pieces.datasets.weights import ROW_COUNT
from evalfw.store import Run, Store


class KeptCases:
    def __init__(self, spec: JobSpec, run: Run, store: Store) -> None:
        self._run = run
        then, now = run.settings.run, spec.job.run
        if then.limit == run.dataset.size and (now.limit, now.seed) != (then.limit, then.seed):
            raise self._needs_rows("Only a sample of them is stored, and this would draw another sample")
        try:
            rows = (record for record in store.records(run) if run.dataset.tries or record.case.repeat == 0)
            self._cases = [record.unmasked().case for record in rows]
        except LookupError as error:
            raise self._needs_rows(f"They held the secret {error}, which is not set here") from None
        extra = (column for case in self._cases for column in case.extra)
        columns = list(dict.fromkeys([*run.dataset.columns.values(), *extra]))
        self.table = Table(run.dataset.name, columns, rows=(), details=run.dataset.details)

    @classmethod
    def for_job(cls, spec: JobSpec, store: Store) -> KeptCases | None:
        """None where the job has rows of its own, or no run to take cases from."""
        if spec.job.dataset.type != MEMORY or live.lent().rows:
            return None
        run = next((run for run in store.runs() if run.id == spec.earlier), None)
        return cls(spec, run, store) if run else None

    def read(self, reading: DatasetReading) -> Iterable[Case]:
        if self._run.dataset.columns.get("weight") == ROW_COUNT:
            reading.columns.setdefault("weight", ROW_COUNT)
        if reading.columns != self._run.dataset.columns:
            raise self._needs_rows("This would give their columns other roles than the stored cases have")
        if reading.job.dataset.query_log != self._run.settings.dataset.query_log:
            raise self._needs_rows("This would merge them in another way than the stored cases were")
        for case in self._cases:
            check_filled(case, reading.needs)
        return self._cases

    def _needs_rows(self, why: str) -> ConfigError:
        return ConfigError(
            f"The rows of {self._run.id} were passed from Python, and are needed again. {why}. "
            f'Pass them as in evalfw.rerun("{self._run.id}", dataset=rows).'
        )


def check_filled(case: Case, needs: Mapping[str, str]) -> None:
    """For a stored case, which was read for other judges."""
    for field in needs.keys() - MAY_BE_BLANK:
        if is_blank(field_value(field, case, Output())):
            raise ConfigError(f"The case {case.id} has no {field}, which {needs[field]} needs.")
