"""Every Python in a shielded script's sandbox loads this first, as sitecustomize."""

from __future__ import annotations

import importlib.machinery
import os
import sys
import warnings


def read_only_folders(path: str) -> importlib.machinery.FileFinder:
    """Finds no module where a customer's file could be, even if a script adds that place to sys.path."""
    if os.path.exists(path) and os.statvfs(path).f_flag & os.ST_RDONLY:
        raise ImportError("left to the usual finders")
    return importlib.machinery.FileFinder(path)


def show_error(kind: type[BaseException], error: BaseException, _: object) -> None:
    print(f"{kind.__name__}: {error}", file=sys.stderr)


def format_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> str:
    return f"{category.__name__}: {message}\n"


sys.path_hooks.insert(0, read_only_folders)
sys.excepthook = show_error
# For threads, and for scripts that print or log a traceback themselves.
sys.tracebacklimit = 0
warnings.formatwarning = format_warning
