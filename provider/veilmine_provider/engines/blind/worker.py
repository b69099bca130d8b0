"""A worker process. It talks only to its own provider, over a private pair of sockets."""

import os
import sys
import threading
from multiprocessing.connection import Connection

from veilmine_common.blind.scheme import Scheme
from veilmine_common.errors import VeilmineError
from veilmine_provider.engines.blind.multiply import multiply


def _exit_with_the_provider() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


def main() -> None:
    threading.Thread(target=_exit_with_the_provider, daemon=True).start()
    connection, scheme = Connection(int(sys.argv[1])), Scheme()
    while True:
        try:
            connection.send(multiply(scheme, connection.recv()))
        except VeilmineError as error:
            connection.send(error)
        except (EOFError, OSError, MemoryError):
            # The connection may be in the middle of a message, so this worker is of no more use.
            os._exit(0)


if __name__ == "__main__":
    main()
