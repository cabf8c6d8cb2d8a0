"""The smallest plugin: a target with one setting of its own."""

from evalfw.plugin import Case, Output, Resources, TargetSettings, as_text


class ShoutingTarget:
    class Settings(TargetSettings):
        marks: int = 1

    gives = frozenset({"output"})

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._ending = "!" * settings.marks

    async def run(self, case: Case) -> Output:
        return Output(as_text(case.input).upper() + self._ending)
