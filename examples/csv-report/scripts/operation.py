"""The `report` operation: one request a line in, one result a line out."""

import json
import sys
from pathlib import Path

from report import build_report
from table import TableError


def answer(case: dict[str, str], target: Path) -> dict[str, str]:
    try:
        target.write_text(build_report(case["table"], case.get("measure"), case.get("by")), encoding="utf-8")
    except TableError as problem:
        return {"problem": str(problem)}
    return {"report": str(target)}


for number, line in enumerate(sys.stdin, start=1):
    print(json.dumps(answer(json.loads(line), Path(f"/workspace/outputs/report-{number}.md"))))
