"""The `veilmine` command, stopping before each call and each draft's renaming until it is told on.

That is all that differs, and it lets a fault strike a job that is known to be under way.
"""

import os
import sys

from veilmine.cli.main import main
from veilmine.protocol.channel import Connection

_begin = Connection.begin


def tell(*words):
    os.write(1, " ".join(map(str, ("\0", *words, "\n"))).encode())


def stop(*words):
    tell(*words)
    os.read(0, 1)


def begin(connection, request):
    name = type(request).__name__.removesuffix("Request")
    # A provider that has never answered is not waited for, and the embedded one never is.
    if connection.has_answered and connection._guard:
        stop(name, request.ByteSize())
    wait = _begin(connection, request)

    def answer():
        response = wait()
        tell("answered", 0)
        return response

    return answer


def stop_at_draft(event, arguments):
    if event == "os.rename" and ".draft" in str(arguments) and ".kernel" not in str(arguments):
        stop("draft", 0)


if __name__ == "__main__":
    Connection.begin = begin
    sys.addaudithook(stop_at_draft)
    sys.exit(main())
