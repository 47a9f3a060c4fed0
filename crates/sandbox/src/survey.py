"""Runs in a sandbox. Reads what a package needs, and reports what of that the runtime lacks."""

import importlib.util
import json
import shutil
import subprocess
import sys


def has_module(name: str) -> bool:
    return name in sys.modules or importlib.util.find_spec(name) is not None


def main() -> None:
    if sys.version_info < (3, 9):  # noqa: UP036 (a runtime may have any Python)
        sys.exit("Python is older than 3.9")
    needs: dict[str, list[str]] = json.load(sys.stdin)
    shell_words = subprocess.check_output(["bash", "-c", "compgen -b -k"], text=True).split()
    lacking = {
        "imports": [name for name in needs["imports"] if not has_module(name)],
        "programs": [name for name in needs["programs"] if name not in shell_words and not shutil.which(name)],
        "required_programs": [name for name in needs["required_programs"] if not shutil.which(name)],
    }
    json.dump({"python_version": f"{sys.version_info.major}.{sys.version_info.minor}", "lacking": lacking}, sys.stdout)


main()
