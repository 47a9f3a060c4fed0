"""Reads one case a line, and writes one result a line. Put your own rules in `decide`."""

import json
import sys


def decide(amount: float, days: int) -> str:
    if days > 60:
        return "decline"
    return "review" if amount > 200 else "refund"


if __name__ == "__main__":
    for case in map(json.loads, sys.stdin):
        print(json.dumps({"decision": decide(case["amount"], case["days"])}))
