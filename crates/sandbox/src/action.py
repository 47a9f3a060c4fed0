#!/usr/bin/env python3
"""skillkeep-action NAME [JSON]: asks the gateway for an action, and prints its reply as one line of JSON.

Without JSON, the arguments are read from standard input. It exits with 0 only if the action was executed.
"""

import json
import socket
import sys


def main() -> int:
    if len(sys.argv) not in (2, 3):
        print(__doc__, file=sys.stderr)
        return 2
    arguments = sys.argv[2].encode(errors="replace") if len(sys.argv) == 3 else sys.stdin.buffer.read()
    with socket.socket(socket.AF_UNIX) as door:
        door.connect("\0skillkeep")
        door.sendall(sys.argv[1].encode(errors="replace") + b"\n" + arguments)
        door.shutdown(socket.SHUT_WR)
        reply = door.makefile("rb").read()
    sys.stdout.buffer.write(reply + b"\n")
    return 0 if json.loads(reply)["outcome"] == "executed" else 1


sys.exit(main())
