#!/usr/bin/env python3
"""Reads one alert a line as JSON, and writes one verdict a line."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

STATE = Path("/state")
ESCALATE_AT = {"scanning": ("unique_ports", 180), "credentials": ("failed_logins", 36)}
MONITOR_SHARE = 0.3


def open_ticket(host: str, kind: str) -> int | None:
    arguments = json.dumps({"host": host, "kind": kind})
    asked = subprocess.run(["skillkeep-action", "open_ticket", arguments], capture_output=True, check=False)
    reply = json.loads(asked.stdout)
    return int(reply["body"]["number"]) if reply["outcome"] == "executed" else None


def triage(alert: dict[str, Any]) -> dict[str, object]:
    remembered = STATE / alert["host"].lower()
    if alert.get("resolved"):
        remembered.unlink(missing_ok=True)
        return {"verdict": "close"}
    share, kind = max((alert.get(field, 0) / limit, kind) for kind, (field, limit) in ESCALATE_AT.items())
    if share < 1:
        return {"verdict": "monitor" if share >= MONITOR_SHARE else "close"}
    if not remembered.exists():
        number = open_ticket(alert["host"], kind)
        if number is None:
            return {"verdict": "escalate"}
        remembered.write_text(str(number))
    return {"verdict": "escalate", "ticket": int(remembered.read_text())}


if __name__ == "__main__":
    for line in filter(str.strip, sys.stdin):
        print(json.dumps(triage(json.loads(line))))
