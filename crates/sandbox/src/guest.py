"""The first process of a session's sandbox: runs commands and moves files for the gateway.

A message, either way, is one line of JSON and then as many bytes as its "length" says.
All paths are resolved here, inside the walls. The gateway trusts nothing that this sends.
"""

from __future__ import annotations

import contextlib
import errno
import json
import os
import select
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

Message = dict[str, Any]
Reply = tuple[Any, bytes]
CHUNK = 65536
MAX_KNOCK = 1 << 20
doors: list[socket.socket] = []


def send(result: Message, content: bytes) -> None:
    sys.stdout.buffer.write(json.dumps({"result": result, "length": len(content)}).encode() + b"\n")
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def open_door() -> None:
    """An abstract name belongs to the sandbox's own network namespace."""
    doors.append(socket.socket(socket.AF_UNIX))
    doors[0].bind("\0skillkeep")
    doors[0].listen(64)


def answer_door() -> None:
    """Passes one request for an action to the gateway, and its reply back."""
    with contextlib.suppress(OSError), doors[0].accept()[0] as caller:
        caller.settimeout(5)
        send({"Ok": {"ending": None, "stdout_length": 0}}, caller.makefile("rb").read(MAX_KNOCK))
        caller.sendall(sys.stdin.buffer.read(json.loads(sys.stdin.buffer.readline())["length"]))


def reap(flags: int) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, flags)[0]:
            pass


def stop_everything() -> None:
    """As process 1 of its namespace, this signals every process in the sandbox but itself."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    reap(0)


def exchange(process: subprocess.Popen[bytes], request: Message, stdin: bytes, output: dict[int, bytearray]) -> Any:
    """Returns when the command ends, even if it left a background process holding its pipes."""
    assert process.stdin
    deadline = time.monotonic() + request["timeout"]
    pending, open_pipes = memoryview(stdin), list(output)
    os.set_blocking(process.stdin.fileno(), False)
    with open(os.pidfd_open(process.pid), "rb") as ended:
        while (remaining := deadline - time.monotonic()) > 0:
            if not pending:
                process.stdin.close()
            watched = [*open_pipes, ended.fileno(), *(door.fileno() for door in doors)]
            readable, writable, _ = select.select(watched, [process.stdin] if pending else [], [], remaining)
            if readable == [ended.fileno()]:
                status = process.wait()
                return {"exited": status if status >= 0 else 128 - status}
            if doors and doors[0].fileno() in readable:
                answer_door()
            for pipe in set(readable) & set(open_pipes):
                chunk = os.read(pipe, CHUNK)
                output[pipe] += chunk
                if not chunk:
                    open_pipes.remove(pipe)
                if len(output[pipe]) > request["max_output"]:
                    return "too_much_output"
            if writable:
                try:
                    pending = pending[os.write(process.stdin.fileno(), pending[:CHUNK]) :]
                except BrokenPipeError:
                    pending = pending[:0]
    return "timed_out"


def run(request: Message, stdin: bytes) -> Reply:
    reap(os.WNOHANG)
    if request["door"] and not doors:
        open_door()
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            request["argv"], cwd=request["folder"], stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except BlockingIOError:
        stop_everything()
        raise OSError(errno.EAGAIN, "The process limit was reached, so all processes were stopped") from None
    with process:
        assert process.stdout and process.stderr
        stdout, stderr = bytearray(), bytearray()
        ending = exchange(process, request, stdin, {process.stdout.fileno(): stdout, process.stderr.fileno(): stderr})
        if process.returncode is None:
            stop_everything()
    return {"ending": ending, "stdout_length": len(stdout)}, bytes(stdout + stderr)


def open_regular(path: str, flags: int) -> int:
    """Never waits on a pipe or reads a device."""
    descriptor = os.open(path, flags | os.O_NONBLOCK, 0o644)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file")
    return descriptor


def write(request: Message, content: bytes) -> Reply:
    os.makedirs(os.path.dirname(request["path"]), exist_ok=True)
    with open(request["path"], "wb", opener=open_regular) as file:
        file.write(content)
    return None, b""


def read(request: Message, _: bytes) -> Reply:
    with open(request["path"], "rb", opener=open_regular) as file:
        return os.fstat(file.fileno()).st_size, file.read(request["limit"])


def walk(path: str) -> Iterator[Message]:
    """A size of None marks a link, a path through a link, or a special file."""
    if not os.path.lexists(path):
        return
    status = os.lstat(path)
    is_direct = os.path.realpath(path) == path
    if is_direct and stat.S_ISDIR(status.st_mode):
        for name in sorted(os.listdir(path)):
            if name != "__pycache__":
                yield from walk(os.path.join(path, name))
    else:
        size = status.st_size if is_direct and stat.S_ISREG(status.st_mode) else None
        yield {"path": os.fsencode(path).decode(errors="replace"), "size": size}


def shared(folder: str, is_top: bool) -> Iterator[tuple[str, int]]:
    """Folders, with a slash at the end, and regular files, each with when it last changed."""
    for entry in os.scandir(folder):
        # Start-up files have hidden names, and JSON cannot hold a name that is not UTF-8.
        if (is_top and entry.name.startswith(".")) or entry.name == "__pycache__" or not entry.name.isprintable():
            continue
        if entry.is_dir(follow_symlinks=False):
            yield entry.path + "/", 0
            yield from shared(entry.path, False)
        elif entry.is_file(follow_symlinks=False):
            yield entry.path, entry.stat().st_mtime_ns


def survey(request: Message, _: bytes) -> Reply:
    stop_everything()
    return dict(entry for entry, _ in zip(shared(request["path"], True), range(request["limit"]))), b""


def place(request: Message, content: bytes) -> Reply:
    """A placed file is dated back, so that a change within the same tick of the clock still shows."""
    if request["path"].endswith("/"):
        os.makedirs(request["path"], exist_ok=True)
    else:
        write(request, content)
        os.utime(request["path"], (time.time() - 1,) * 2)
    return None, b""


def remove(request: Message, _: bytes) -> Reply:
    (os.rmdir if request["path"].endswith("/") else os.unlink)(request["path"])
    return None, b""


def list_files(request: Message, _: bytes) -> Reply:
    # With nothing else running, a file cannot become a link between this listing and its reading.
    stop_everything()
    return [entry for entry, _ in zip(walk(request["path"]), range(request["limit"]))], b""


def put_folder(request: Message, content: bytes) -> Reply:
    shutil.rmtree(request["path"], ignore_errors=True)
    os.makedirs(request["path"], exist_ok=True)
    start = 0
    for name, size in request["files"]:
        write({"path": os.path.join(request["path"], name)}, content[start : start + size])
        start += size
    return None, b""


def take_folder(request: Message, _: bytes) -> Reply:
    """Its regular files' names and sizes, and their content in a row."""
    files: list[tuple[str, int]] = []
    content = bytearray()
    for entry in walk(request["path"]):
        if entry["size"] is not None and entry["path"] != request["path"]:
            part = read({"path": entry["path"], "limit": request["bytes"] + 1 - len(content)}, b"")[1]
            files.append((os.path.relpath(entry["path"], request["path"]), len(part)))
            content += part
            if len(files) > request["files"] or len(content) > request["bytes"]:
                raise OSError(errno.EFBIG, "It is past its limit")
    return files, bytes(content)


ACTIONS: dict[str, Callable[[Message, bytes], Reply]] = {
    "run": run,
    "write": write,
    "read": read,
    "list": list_files,
    "survey": survey,
    "place": place,
    "remove": remove,
    "put_folder": put_folder,
    "take_folder": take_folder,
}


def main() -> None:
    # Process 1 gets only the signals that it handles, so `pkill python` cannot end the session.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            value, content = ACTIONS[request["action"]](request, sys.stdin.buffer.read(request["length"]))
            result = {"Ok": value}
        except (OSError, ValueError, MemoryError, RecursionError) as error:
            result, content = {"Err": getattr(error, "strerror", None) or type(error).__name__}, b""
        send(result, content)


main()
