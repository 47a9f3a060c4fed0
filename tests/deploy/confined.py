"""confined.py PROFILE DENIED COMMAND…: runs a command as a container would, under a seccomp profile less one call.

It is an unprivileged user, and can gain no privilege. DENIED is a system call's name, or empty.
"""

import json
import os
import sys
from pathlib import Path

import seccomp

NOBODY = 65534
path, denied, *command = sys.argv[1:]
profile = json.loads(Path(path).read_text())
rules = seccomp.SyscallFilter(seccomp.ERRNO(profile["defaultErrnoRet"]))
for group in profile["syscalls"]:
    conditions = [seccomp.Arg(it["index"], seccomp.EQ, it["value"]) for it in group.get("args", [])]
    for name in group["names"]:
        # Engines also skip the names that their libseccomp does not know.
        if name != denied and seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) >= 0:
            rules.add_rule(seccomp.ALLOW, name, *conditions)
if os.geteuid() == 0:
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
rules.load()
os.execv(command[0], command)
