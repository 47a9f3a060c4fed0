"""Exits with 0 if the answer names this verdict or category, and no other of its kind."""

import re
import sys
from pathlib import Path

KINDS: list[set[str]] = [
    {"close", "monitor", "investigate", "escalate"},
    {"none", "scanning", "credentials", "command_and_control", "exfiltration"},
]

expected = sys.argv[1]
words = set(re.findall(r"\w+", Path("answer.txt").read_text(encoding="utf-8").lower()))
sys.exit(0 if any(words & kind == {expected} for kind in KINDS) else 1)
