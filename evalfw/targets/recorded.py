"""The target for outputs that are already in the dataset."""

from evalfw.protocols import Resources
from evalfw.records import Case, Output
from evalfw.settings import TargetSettings


class RecordedTarget:
    gives: frozenset[str] = frozenset()
    is_free = True

    def __init__(self, settings: TargetSettings, resources: Resources) -> None:
        pass

    async def run(self, case: Case) -> Output:
        return Output(case.output)
