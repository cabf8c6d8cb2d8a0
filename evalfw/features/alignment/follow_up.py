"""The search, as the step that follows the judge's own pass over the labels."""

from evalfw.core.errors import Outage
from evalfw.engine.prepare import PreparedRun
from evalfw.engine.resources import ResourcePool
from evalfw.features.alignment.analysis import Aligning
from evalfw.features.alignment.plan import Plan
from evalfw.results.analysis import RunReader
from evalfw.store import Store


class AlignmentSearch:
    async def announce_cost(self, prepared: PreparedRun, pool: ResourcePool, store: Store) -> float:
        return await Plan(prepared, pool).announce_cost(store)

    async def run(self, prepared: PreparedRun, pool: ResourcePool, reader: RunReader) -> None:
        from evalfw.features.alignment.search import Search  # It needs NumPy and SciPy.

        alignment, analysis = prepared.run.alignment, reader.analysis(Aligning)
        assert alignment
        assert analysis
        alignment.tried, alignment.file = [], None
        reader.read()
        if shortage := analysis.labels.shortage:
            raise Outage(f"{shortage} Outputs that the judge could not score, or that its rubric quotes, do not count.")
        await Search(prepared, analysis.labels, pool, reader.store).fill(alignment)
