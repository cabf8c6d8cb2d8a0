"""An HTTP front for W&B's own in-memory trace server. It runs in an environment of its own, and prints its port.

`POST /control` sets faults and reports traffic. The in-memory server overwrites a call that is sent twice, where the
hosted one keeps both, so the front counts them.
"""

import base64
import json
import os
import re
import socket
import sys
import typing
from collections import Counter
from unittest.mock import MagicMock

os.environ["WANDB_ERROR_REPORTING"] = "false"
for absent in ("litellm", "weave.trace_server.model_providers", "weave.trace_server.model_providers.model_providers"):
    sys.modules[absent] = MagicMock(LLMModelProviderInfo=dict, read_model_to_provider_info_map=dict)

from aiohttp import web
from weave.trace_server.errors import NotFoundError
from weave.trace_server.external_to_internal_trace_server_adapter import ExternalTraceServer, IdConverter
from weave.trace_server.in_memory_trace_server import InMemoryTraceServer

METHODS = {
    "calls/stream_query": "calls_query_stream",
    "call/start": "call_start_v2",
    "call/end": "call_end_v2",
    "file/content": "file_content_read",
    "feedback/batch/create": "feedback_create_batch",
}
MOST_REQUEST_BYTES = 31 * 2**20
MOST_CALL_BYTES = 3.5 * 2**20


class Base64Ids(IdConverter):
    def ext_to_int_project_id(self, name):
        return base64.b64encode(name.encode()).decode()

    def int_to_ext_project_id(self, name):
        return base64.b64decode(name).decode()

    ext_to_int_user_id = ext_to_int_run_id = ext_to_int_project_id
    int_to_ext_user_id = int_to_ext_run_id = int_to_ext_project_id


class Front:
    def __init__(self):
        self.server = ExternalTraceServer(InMemoryTraceServer(), Base64Ids())
        self.fault = {}
        self.sent = Counter()

    async def control(self, request):
        self.fault = await request.json()
        return web.json_response({"duplicates": sum(self.sent.values()) - len(self.sent)})

    async def server_info(self, request):
        return web.json_response({"min_required_weave_python_version": "0.0.0", "trace_server_version": "1.0.0"})

    async def graphql(self, request):
        viewer = {"username": "user", "defaultEntity": {"name": "team"}}
        project = {"name": ((await request.json()).get("variables") or {}).get("name")}
        return web.json_response({"data": {"viewer": viewer, "project": project}})

    async def trace_api(self, request):
        project, route = re.fullmatch(r"/(?:v2/([^/]+/[^/]+)/)?(.*)", request.path).groups()
        if "Authorization" not in request.headers:
            return web.json_response({"detail": "no key"}, status=401)
        fault = self.fault if self.fault.get("route") == route and self.fault["times"] else {}
        if fault:
            fault["times"] -= 1
        refusal = web.json_response({"detail": "simulated"}, status=fault.get("status", 500))
        if fault and not fault.get("after_storing"):
            return refusal
        response = self.dispatch(METHODS.get(route) or route.replace("/", "_"), await self.body(request), project)
        return refusal if fault else response

    async def body(self, request):
        if request.content_type != "multipart/form-data":
            return await request.json()
        form = await request.post()
        return {"project_id": form["project_id"], "name": form["file"].filename, "content": form["file"].file.read()}

    def dispatch(self, name, body, project):
        method = getattr(self.server, name)
        request_type = typing.get_type_hints(method)["req"]
        supplied = {"project_id": project, "wb_user_id": "user"}
        body |= {key: value for key, value in supplied.items() if value and key in request_type.model_fields}
        if name == "feedback_create_batch":
            body["batch"] = [feedback | {"wb_user_id": "user"} for feedback in body["batch"]]
        calls = body["batch"] if name == "calls_complete" else [body["start"]] if name == "call_start_v2" else []
        if any(len(json.dumps(call)) > MOST_CALL_BYTES for call in calls):
            return web.json_response({"detail": "call too large"}, status=413)
        try:
            result = method(request_type.model_validate(body))
            if name.endswith("stream"):
                return web.Response(
                    text="".join(each.model_dump_json() + "\n" for each in result), content_type="application/jsonl"
                )
        except Exception as error:
            return web.json_response({"reason": repr(error)}, status=404 if isinstance(error, NotFoundError) else 400)
        self.sent.update(call["id"] for call in calls)
        if name == "file_content_read":
            return web.Response(body=result.content)
        return web.json_response(text=result.model_dump_json(by_alias=True))


front = Front()
app = web.Application(client_max_size=MOST_REQUEST_BYTES)
app.router.add_get("/server_info", front.server_info)
app.router.add_post("/control", front.control)
app.router.add_post("/graphql", front.graphql)
app.router.add_post("/{route:.*}", front.trace_api)
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
web.run_app(app, sock=listener, print=None)
