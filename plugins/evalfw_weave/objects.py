"""The objects that a Weave evaluation refers to. Each is stored by its content, so publishing it again is harmless."""

from dataclasses import dataclass
from typing import Any

from evalfw.plugin import Experiment, batches, call
from evalfw_weave.service import Service, as_data, object_name

MOST_REQUEST_BYTES = 25_000_000  # The limit is 31 MiB.
_ROWS_IN_A_REQUEST = 5000
_EVALUATION_OPS = ("evaluate", "predict_and_score", "summarize")


@dataclass(frozen=True)
class Refs:
    project_id: str
    dataset: str
    rows: list[str]
    """Each row's digest; empty if the dataset came from Weave, whose cases know their own."""
    evaluation: str
    model: str
    scorers: dict[str, str]
    ops: dict[str, str]
    scorer_ops: dict[str, str]


class Publisher:
    def __init__(self, service: Service, project_id: str) -> None:
        self._service = service
        self._project_id = project_id

    async def publish(self, experiment: Experiment) -> Refs:
        dataset = experiment.dataset.details.get("weave_dataset", "")
        rows: list[str] = []
        if not dataset.startswith(f"weave:///{self._project_id}/"):
            values = (as_data(row.values) for row in experiment.dataset.rows)
            for batch in batches(values, _ROWS_IN_A_REQUEST, MOST_REQUEST_BYTES):
                table = {"table": {"project_id": self._project_id, "rows": batch}}
                rows += (await call(self._service.post, "/table/create", table))["row_digests"]
            dataset = await call(self._dataset, experiment.dataset.name, rows)
        refs: Refs = await call(self._evaluation, experiment, dataset, rows)
        return refs

    def scorer(self, judge: str) -> str:
        """For feedback, which must name the scorer that gave it."""
        return self._object(judge, [object_name(judge), "Scorer"], score=self._op(object_name(judge)))

    def _dataset(self, name: str, rows: list[str]) -> str:
        table = self._service.post("/table/create_from_digests", {"project_id": self._project_id, "row_digests": rows})
        return self._object(name, ["Dataset"], rows=f"weave:///{self._project_id}/table/{table['digest']}")

    def _evaluation(self, experiment: Experiment, dataset: str, rows: list[str]) -> Refs:
        config = experiment.metadata["config"]
        ops = {name: self._op(f"Evaluation.{name}") for name in _EVALUATION_OPS}
        evaluation = self._object(
            f"{experiment.dataset.name}-evaluation",
            ["Evaluation"],
            dataset=dataset,
            scorers=[],
            trials=experiment.repeats,
            metadata={"scorers": list(experiment.judges)},
            **ops,
        )
        ops["predict"] = self._op("Model.predict")
        name = object_name(experiment.target)
        model = self._object(name, [name, "Model"], predict=ops["predict"], config=as_data(config["target"]))
        scorer_ops = {judge: self._op(object_name(judge)) for judge in experiment.judges}
        scorers = {
            judge: self._object(
                judge, [object_name(judge), "Scorer"], score=op, config=as_data(config["judge"].get(judge))
            )
            for judge, op in scorer_ops.items()
        }
        return Refs(self._project_id, dataset, rows, evaluation, model, scorers, ops, scorer_ops)

    def _op(self, name: str) -> str:
        source = self._service.create_file(self._project_id, "obj.py", f"# {name}, as evalfw ran it.\n")
        value = {"_type": "CustomWeaveType", "weave_type": {"type": "Op"}, "files": {"obj.py": source}}
        return self._create("op", name, value)

    def _object(self, name: str, classes: list[str], **fields: Any) -> str:
        name = object_name(name)
        kind, *bases = classes
        value = {"_type": kind, "_class_name": kind, "_bases": [*bases, "Object", "BaseModel"]}
        return self._create("object", name, value | {"name": name, "description": None} | fields)

    def _create(self, kind: str, name: str, value: dict[str, Any]) -> str:
        created = self._service.post(
            "/obj/create", {"obj": {"project_id": self._project_id, "object_id": name, "val": value}}
        )
        return f"weave:///{self._project_id}/{kind}/{name}:{created['digest']}"
