"""Points most of schemathesis's requests at real objects, so that they get past the first lookup."""

import itertools
import json
import os

import schemathesis

IDS = json.loads(os.environ["IDS"])
turns = itertools.cycle([True, True, False])


@schemathesis.hook
def before_call(_context, case, **_kwargs):
    body = case.body if isinstance(case.body, dict) else {}
    # The gateway must call no host but the test's own.
    if isinstance(body.get("url"), str) and (":" in body["url"] or len(body["url"]) % 2):
        body["url"] = IDS["receiver"]
    if case.method == "DELETE" or not next(turns):
        return
    for name in case.path_parameters or {}:
        real = IDS.get(case.path.split("/")[2] if name == "id" else name)
        case.path_parameters[name] = real or case.path_parameters[name]
    for name in ("skill", "model"):
        if isinstance(body.get(name), str):
            body[name] = IDS["skills"]
