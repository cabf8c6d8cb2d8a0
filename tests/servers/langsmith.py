"""A strict stand-in for LangSmith. It enforces the documented limits, which proves our requests' shape and no more."""

import ast
import json
import re
import uuid
from datetime import UTC, datetime, timedelta
from typing import get_args, get_type_hints

from aiohttp import web
from langsmith import schemas
from langsmith.types import Run, RunSelectField
from langsmith.types.run_query_v2_params import RunQueryV2Params

KEY = "lsv2-0123456789abcdef"
MOST_BYTES = 20 * 2**20
TENANT = str(uuid.UUID(int=1))


def now():
    return datetime.now(UTC).isoformat()


class LangSmithServer:
    def __init__(self):
        self.datasets, self.examples, self.projects = {}, {}, {}
        self.runs, self.feedback = [], []
        self.received = set()
        """The ids by which a resend is told. The service remembers them only for a time."""
        self.tags = {}
        self.faults = []
        """For the next uploads of runs: each a status, and whether they are stored all the same."""
        self.traced = {}
        """An app's own runs, by their ids."""
        self.queries = []
        self.query_faults = []
        """For the next queries of runs: each None, a status, `empty` for a page with only a cursor, or `garbled`."""
        self.feedback_faults = []
        self.most_in_a_page = 1000
        self.url = None

    async def handle(self, request):
        if request.path == "/info":
            flags = {"dataset_examples_multipart_enabled": True}
            return web.json_response({"version": "0.16.0", "instance_flags": flags})
        if request.headers.get("x-api-key") != KEY:
            return web.json_response({"detail": "Invalid token"}, status=401)
        if (request.content_length or 0) > MOST_BYTES:
            return web.json_response({"detail": "too large"}, status=413)
        ids = re.findall(r"[0-9a-f-]{36}", request.path)
        route = re.sub(r"/[0-9a-f-]{36}|/v1/platform", "", request.path).replace("/", "_")
        try:
            return web.json_response(await getattr(self, request.method.lower() + route)(request, *ids))
        except (AssertionError, ValueError, KeyError) as error:
            return web.json_response({"detail": repr(error)}, status=422)

    async def get_datasets(self, request):
        return [self._counted(each) for each in self.datasets.values() if each["name"] == request.query["name"]]

    async def post_datasets(self, request):
        body = await request.json()
        if any(each["name"] == body["name"] for each in self.datasets.values()):
            raise web.HTTPConflict
        body |= {"id": str(uuid.uuid4()), "created_at": now()}
        self.datasets[body["id"]] = body
        return self._counted(body)

    async def get_datasets_version(self, request, dataset):
        moments = [each["modified_at"] for each in self._examples_of(dataset)]
        known = self.tags | {"latest": max(moments)}
        if "as_of" in request.query:
            return {"as_of": max(_until(moments, request.query["as_of"]))}
        if request.query["tag"] not in known:
            raise web.HTTPNotFound
        return {"as_of": known[request.query["tag"]]}

    async def post_datasets_examples(self, request, dataset):
        examples, moment = await _parts(request), now()
        if examples.keys() & self.examples.keys():
            raise web.HTTPConflict
        for example_id, example in examples.items():
            self.examples[example_id] = example | {"id": example_id, "dataset_id": dataset, "modified_at": moment}
            schemas.Example(**self.examples[example_id])
        return {"count": len(examples), "example_ids": list(examples), "as_of": moment}

    async def get_examples(self, request):
        query = request.query
        found = [
            each
            for each in self._examples_of(query["dataset"])
            if _until([each["modified_at"]], query.get("as_of", now()))
            and each.get("split") in query.getall("splits", [each.get("split")])
        ]
        return _page(found, query)

    async def get_sessions(self, request, project=None):
        if project:
            return self.projects[project]
        return [each for each in self.projects.values() if request.query.get("name") in (None, each["name"])]

    async def post_sessions(self, request):
        body = await request.json()
        if any(each["name"] == body["name"] for each in self.projects.values()):
            raise web.HTTPConflict
        assert body.get("reference_dataset_id") in (None, *self.datasets)
        self.projects[body["id"]] = {"reference_dataset_id": None, **body, "tenant_id": TENANT, "start_time": now()}
        return self.projects[body["id"]]

    async def patch_sessions(self, request, project):
        self.projects[project] |= {key: value for key, value in (await request.json()).items() if value}
        return self.projects[project]

    async def post_runs_multipart(self, request):
        status, is_stored = self.faults.pop(0) if self.faults else (None, True)
        if is_stored:
            parts = await _parts(request)
            if parts.keys() & self.received:
                raise web.HTTPConflict
            runs = {run["id"]: run for name, run in parts.items() if name.startswith("post.")}
            feedback = [each for name, each in parts.items() if name.startswith("feedback.")]
            for run in runs.values():
                self._check_run(run, runs)
            for each in feedback:
                self._check_feedback(each)
                assert each["trace_id"] == runs[each["run_id"]]["trace_id"] and each["start_time"]
            self.received |= parts.keys()
            self.runs += runs.values()
            self.feedback += feedback
        if status:
            raise _fault(status)
        return {}

    def project_named(self, name):
        if found := [each for each in self.projects.values() if each["name"] == name]:
            return found[0]["id"]
        project = str(uuid.uuid4())
        about = {"id": project, "name": name, "tenant_id": TENANT, "start_time": now(), "reference_dataset_id": None}
        self.projects[project] = about
        return project

    def add_run(self, run):
        """As the SDK sends one of an app's runs."""
        self.traced[run["id"]] = run | {"session_id": self.project_named(run["session_name"])}

    async def post_runs(self, request):
        self.add_run(await request.json())
        return {}

    async def patch_runs(self, request, run):
        self.traced[run] |= {key: value for key, value in (await request.json()).items() if value is not None}
        return {}

    async def post_api_v2_runs_query(self, request):
        self.queries.append(query := await request.json())
        fault = self.query_faults.pop(0) if self.query_faults else None
        if fault == "empty":
            return {"items": [], "next_cursor": query.get("cursor", "0") + " "}
        if fault == "garbled":
            return {"detail": "no items"}
        if fault:
            raise _fault(fault)
        assert query.keys() <= get_type_hints(RunQueryV2Params).keys()
        selects = query.get("selects", ["ID"])
        assert set(selects) <= set(get_args(RunSelectField))
        until = datetime.fromisoformat(query.get("max_start_time", now()))
        since = datetime.fromisoformat(query.get("min_start_time") or (until - timedelta(days=1)).isoformat())
        assert until - since <= timedelta(days=401) and 1 <= query.get("page_size", 100) <= 1000
        passes = _filter(query["filter"]) if "filter" in query else lambda run: True
        found = [
            run
            for run in map(_as_queried, [*self.traced.values(), *self.runs])
            if run["project_id"] in query["project_ids"]
            and since <= datetime.fromisoformat(run["start_time"]) < until
            and query.get("is_root") in (None, run["is_root"])
            and run["id"] in query.get("ids", [run["id"]])
            and passes(run)
        ]
        found.sort(key=lambda run: run["start_time"], reverse=True)
        start = int(query.get("cursor", 0))
        end = start + min(query.get("page_size", 100), self.most_in_a_page)
        items = [{field.lower(): run[field.lower()] for field in selects} for run in found[start:end]]
        for item in items:
            Run.model_validate(item)
        return {"items": items, "next_cursor": str(end) if end < len(found) else None}

    async def post_feedback(self, request):
        self._check_feedback(body := await request.json())
        if any(each["id"] == body["id"] for each in self.feedback):
            raise web.HTTPConflict
        assert body.get("run_id") is None or self.traced[body["run_id"]]["session_id"] == body["session_id"]
        self.feedback.append(body)
        if self.feedback_faults:  # It is stored all the same.
            raise _fault(self.feedback_faults.pop(0))
        return body

    async def patch_feedback(self, request, feedback):
        [found] = (each for each in self.feedback if each["id"] == feedback)
        found |= await request.json()
        return found

    async def get_feedback(self, request):
        wanted = set(request.query.getall("run"))
        found = [
            each | {"created_at": now(), "modified_at": now()} for each in self.feedback if each.get("run_id") in wanted
        ]
        keys = request.query.getall("key", None)
        return _page([each for each in found if keys is None or each["key"] in keys], request.query)

    def _check_run(self, run, sent):
        parsed = schemas.Run(**run)
        assert abs(parsed.start_time - datetime.now(UTC)) < timedelta(hours=24), "start_time must be within 24 hours"
        assert parsed.end_time >= parsed.start_time and parsed.id.version == 7
        assert run["run_type"] in ("chain", "llm", "tool", "retriever")
        project = self.projects[run["session_id"]]
        segment = f"{parsed.start_time:%Y%m%dT%H%M%S%f}Z{run['id']}"
        if parent := sent.get(run["parent_run_id"]):
            assert (run["dotted_order"], run["trace_id"]) == (f"{parent['dotted_order']}.{segment}", parent["trace_id"])
        else:
            assert (run["dotted_order"], run["trace_id"]) == (segment, run["id"])
            dataset = run["reference_example_id"] and self.examples[run["reference_example_id"]]["dataset_id"]
            assert dataset == project["reference_dataset_id"]

    def _check_feedback(self, feedback):
        schemas.FeedbackCreate(
            **{"created_at": now(), "modified_at": now(), "run_id": None, "trace_id": None} | feedback
        )
        score = feedback.get("score") or 0
        assert abs(score) <= 99_999.9999 and score == round(score, 4), "score out of bounds"
        assert feedback["session_id"] in self.projects and len(feedback["key"]) <= 180

    def _examples_of(self, dataset):
        return [each for each in self.examples.values() if each["dataset_id"] == dataset]

    def _counted(self, dataset):
        return dataset | {"example_count": len(self._examples_of(dataset["id"]))}


def _fault(status):
    return type("Fault", (web.HTTPException,), {"status_code": status})(text="simulated")


def _as_queried(run):
    """In the shape of `langsmith.types.Run`."""
    path = [segment[-36:] for segment in run["dotted_order"].split(".")]
    status = "ERROR" if run.get("error") else "SUCCESS" if run.get("end_time") else "PENDING"
    metadata = run.get("extra", {}).get("metadata", {})
    return {key: run.get(key) for key in ("id", "name", "end_time", "inputs", "outputs", "error", "tags")} | {
        "project_id": run["session_id"],
        "trace_id": path[0],
        "parent_run_ids": path[:-1],
        "is_root": len(path) == 1,
        "start_time": run["start_time"],
        "run_type": run["run_type"].upper(),
        "status": run.get("status", status),
        "metadata": metadata,
        "thread_id": metadata.get("thread_id"),
    }


def _filter(text):
    """A test of runs, from the part of LangSmith's language that has `and`, `or`, `eq`, `in` and `has`."""

    def passes(node, run):
        if node.func.id in ("and_", "or_"):
            return (all if node.func.id == "and_" else any)(passes(each, run) for each in node.args)
        field, wanted = node.args[0].id, ast.literal_eval(node.args[1])
        value = run[field].lower() if field == "run_type" else run[field]
        return {"eq": lambda: value == wanted, "in_": lambda: value in wanted, "has": lambda: wanted in (value or ())}[
            node.func.id
        ]()

    try:
        tree = ast.parse(re.sub(r"\b(and|or|in)\(", r"\1_(", text), mode="eval").body
    except SyntaxError:
        raise ValueError("unable to parse filter") from None
    return lambda run: passes(tree, run)


def _until(moments, limit):
    return [moment for moment in moments if datetime.fromisoformat(moment) <= datetime.fromisoformat(limit)]


def _page(items, query):
    assert int(query["limit"]) <= 100
    return items[int(query["offset"]) :][: int(query["limit"])]


async def _parts(request):
    """Each thing in a multipart body, with the fields that came as parts of their own."""
    things = {}
    async for part in await request.multipart():
        assert part.headers["Content-Type"] == "application/json"
        content = await part.read()
        assert "runs" not in request.path or int(part.headers["Content-Length"]) == len(content)
        name, field = re.fullmatch(r"(.*[0-9a-f-]{36})(?:\.(\w+))?", part.name).groups()
        if field:
            things[name][field] = json.loads(content)
        else:
            things[name] = json.loads(content)
    return things
