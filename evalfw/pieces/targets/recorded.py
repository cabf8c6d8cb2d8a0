"""The target for outputs that are already in the dataset."""

from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Output
from evalfw.core.settings import TargetSettings
from evalfw.pieces.datasets.results import recorded_output


class RecordedTarget:
    class Settings(TargetSettings):
        answer: str | None = None
        context: str | None = None
        """Paths within each recorded result, as for an app. The results are read when the dataset is."""

    gives: frozenset[str] = frozenset()
    is_free = True

    def __init__(self, settings: Settings, resources: Resources) -> None:
        pass

    async def run(self, case: Case) -> Output:
        return recorded_output(case)
