#!/usr/bin/env python3
"""Reads one alert a line as JSON, and writes one verdict a line."""

from __future__ import annotations

import csv
import ipaddress
import json
import os
import sys
from collections.abc import Iterator

DATA = os.path.join(os.path.dirname(__file__), "..", "data")
VERDICTS = [(70, "escalate"), (40, "investigate"), (15, "monitor"), (0, "close")]
HALF_OPEN_RATIO = 0.72
BEACON_CONNECTIONS = 30
BEACON_JITTER = 0.12
TUNNEL_ENTROPY = 3.9
SECOND_STAGE_POINTS = 20


def read_table(name: str) -> list[dict[str, str]]:
    with open(os.path.join(DATA, name), encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


THRESHOLDS = {row.pop("asset"): {k: float(v) for k, v in row.items()} for row in read_table("thresholds.csv")}
INDICATORS = read_table("indicators.csv")


def covers(indicator: str, remote: str) -> bool:
    try:
        return ipaddress.ip_address(remote) in ipaddress.ip_network(indicator)
    except ValueError:
        return remote == indicator or remote.endswith(f".{indicator}")


class Alert:
    def __init__(self, case: dict[str, object]) -> None:
        self.case = case
        self.limits = THRESHOLDS[str(case.get("asset", "workstation"))]
        # Analysts paste indicators defanged, as in relay[.]example.
        remote = str(case.get("remote", "")).strip().lower().replace("[.]", ".").rstrip(".")
        self.reputation = next((row["kind"] for row in INDICATORS if covers(row["indicator"], remote)), None)
        self.at_night = not 6 <= self.number("hour", default=12) < 21

    def number(self, field: str, default: float = 0) -> float:
        value = self.case.get(field)
        return value if isinstance(value, (int, float)) else default


def scanning(alert: Alert) -> Iterator[float]:
    if alert.reputation == "scanner":
        return
    ports = alert.number("unique_ports") / alert.limits["scan_ports"]
    sweeps = alert.number("unique_hosts") >= alert.limits["sweep_hosts"]
    if ports >= 1:
        yield 45 if ports >= 4 else 25
    if sweeps:
        yield 30
    # Many half-open connections alone are more often an outage than a scan.
    if alert.number("syn_ratio") >= HALF_OPEN_RATIO:
        yield 30 if ports >= 1 or sweeps else 8


def credentials(alert: Alert) -> Iterator[float]:
    failures = alert.number("failed_logins") / alert.limits["failed_logins"]
    account, succeeded = alert.case.get("account"), alert.case.get("login_succeeded")
    if failures >= (0.5 if account == "admin" else 1):
        # A service that fails without end has a stale password.
        yield 12 if account == "service" and not succeeded else 42 if failures >= 4 else 28
        if succeeded:
            yield 45
    if succeeded and alert.reputation in ("anonymiser", "malicious"):
        yield 40


def command_and_control(alert: Alert) -> Iterator[float]:
    if alert.reputation == "malicious":
        yield 50
    is_regular = alert.number("interval_jitter", default=1) <= BEACON_JITTER
    if is_regular and alert.number("connections") >= BEACON_CONNECTIONS and alert.reputation != "backup":
        yield 35


def exfiltration(alert: Alert) -> Iterator[float]:
    volume = alert.number("bytes_out_mb") / alert.limits["bytes_out_mb"]
    if alert.reputation in ("file_sharing", "anonymiser"):
        volume *= 5
    if volume >= 1 and alert.reputation != "backup":
        yield 55 if volume >= 5 else 34
    if alert.number("dns_entropy") >= TUNNEL_ENTROPY:
        yield 45 if alert.number("connections") >= BEACON_CONNECTIONS else 18


def triage(alert: Alert) -> dict[str, str]:
    points = {rules.__name__: sum(rules(alert)) for rules in (exfiltration, command_and_control, credentials, scanning)}
    if alert.case.get("maintenance") and alert.reputation != "malicious":
        points["scanning"] *= 0.3
        points["exfiltration"] *= 0.5
    score = sum(points.values()) * alert.limits["weight"] * (1.2 if alert.at_night else 1)
    if sum(value >= SECOND_STAGE_POINTS for value in points.values()) >= 2:
        score += 25
    verdict = next(name for floor, name in VERDICTS if score >= floor)
    return {"verdict": verdict, "category": "none" if verdict == "close" else max(points, key=points.__getitem__)}


if __name__ == "__main__":
    for line in filter(str.strip, sys.stdin):
        print(json.dumps(triage(Alert(json.loads(line)))))
