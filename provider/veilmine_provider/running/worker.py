"""A worker process, which runs the rounds that its server assigns to it."""

import threading

from veilmine_common.progress import Stage
from veilmine_provider.child import serving_the_parent
from veilmine_provider.engines.spark.host import SparkHost
from veilmine_provider.failures import Failure
from veilmine_provider.running import rounds
from veilmine_provider.running.runner import InThisProcess


def main() -> None:
    with serving_the_parent() as server:
        engines, sending = InThisProcess(SparkHost(server.recv())).engines, threading.Lock()

        def send(message: object) -> None:
            with sending:
                server.send(message)

        def report(stage: Stage, done: int, total: int) -> None:
            send((stage, done, total))

        while assignment := server.recv():
            try:
                send(rounds.run(assignment, engines, report))
            except Exception as error:
                send(Failure.of(error))


if __name__ == "__main__":
    main()
