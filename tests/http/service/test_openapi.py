"""The OpenAPI document agrees with what the daemon really answers."""

import jsonschema
from support.service import quick_job


def test_answers_fit_their_schemas(make_daemon):
    daemon = make_daemon(opencl=False)
    document = daemon.get("/openapi.json")
    for schema in document["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)
    unchecked = {(verb, path) for path, verbs in document["paths"].items() for verb in verbs}

    def call(method, path, body=None, query="", **parts):
        response = daemon.request(method.upper(), path.format(**parts) + query, body)
        answer = document["paths"][path][method]["responses"][str(response.status)]
        if response.status < 300:
            unchecked.discard((method, path))
        if not response.body:
            assert "content" not in answer
            return None
        schema = answer["content"][response.headers.get_content_type()].get("schema")
        if schema:
            validator = jsonschema.Draft202012Validator({**schema, **document})
            validator.validate(response.json)
            return response.json
        return None

    wait = "?wait=600"
    job = call("post", "/v1/jobs", quick_job(keep=True, profile=True), wait)["id"]
    suite = call("post", "/v1/suites", {"job": quick_job()}, wait)["id"]
    call("post", "/v1/suites", {"job": quick_job(), "dry_run": True})
    call("post", "/v1/jobs", {"op": 1})
    call("put", "/v1/files/{name}", b"x", name="x.onnx")
    lease = call("post", "/v1/leases", {"device": "cpu"})["id"]
    call("post", "/v1/devices/{id}/drain", id="cpu")
    call("post", "/v1/drain", {"reason": "test"})
    queued = call("post", "/v1/jobs", quick_job())["id"]
    call("put", "/v1/tuning", call("get", "/v1/tuning"))
    call("get", "/v1/compare", query=f"?a={job}&b={job}")
    call("get", "/v1/compare", query=f"?a={suite}&b={suite}&kind=suite")
    call("get", "/v1/history", query=f"?job={job}")
    call("get", "/v1/jobs/{id}/tensors/{name}", id=job, name="output")
    call("get", "/v1/models/{name}", name="lenet")
    call("get", "/v1/files/{name}", name="x.onnx")
    ids = {"jobs": job, "suites": suite, "devices": "cpu", "leases": lease}
    for method, path in sorted(unchecked):
        if method == "get" and path not in ("/", "/v1/events") and "{name}" not in path:
            call(method, path, id=ids.get(path.split("/")[2]) if "{id}" in path else None)

    call("post", "/v1/jobs/{id}/cancel", id=queued)
    call("post", "/v1/suites/{id}/cancel", id=suite)
    call("post", "/v1/leases/{id}/renew", id=lease)
    call("delete", "/v1/leases/{id}", id=lease)
    call("delete", "/v1/files/{name}", name="x.onnx")
    call("post", "/v1/devices/{id}/resume", id="cpu")
    call("post", "/v1/resume")
    call("delete", "/v1/jobs/{id}", id=job)
    call("delete", "/v1/suites/{id}", id=suite)
    call("delete", "/v1/tuning")
