"""Run a secured standalone Spark cluster from the pyspark package, until Ctrl-C or SIGTERM.

Run it with the Python that has veilmine[spark]. For more machines, copy STATE/secret to each, and
run this there with --join.
"""

import argparse
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from veilmine_common.errors import VeilmineError
from veilmine_common.spark.master import SECRET_FILE_VARIABLE
from veilmine_common.spark.session import SECURITY, spark_home

START_SECONDS = 180


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--state", required=True, type=Path, help="for the secret, logs and work")
    parser.add_argument("--host", default="127.0.0.1", help="this machine; default: %(default)s")
    parser.add_argument("--port", type=int, default=7077, help="the master's; 0 picks a free one")
    parser.add_argument("--join", metavar="MASTER", help="start only workers, for this master")
    parser.add_argument("--workers", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--cores", type=int, default=1, help="per worker; default: %(default)s")
    parser.add_argument("--memory", default="2g", help="per worker; default: %(default)s")
    return parser.parse_args()


def write_private(path, text):
    with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)


def prepare_state(state, is_joining):
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (state / "secret").exists():
        if is_joining:
            sys.exit(f"Copy the master's secret to {state / 'secret'} first.")
        write_private(state / "secret", secrets.token_hex(32))
    settings = {
        **SECURITY,
        # The REST port takes jobs without asking for the secret.
        "spark.master.rest.enabled": "false",
        # A master's and a worker's pages have no switch. They get a key that nobody is given.
        "spark.ui.filters": "org.apache.spark.ui.JWSFilter",
        "spark.org.apache.spark.ui.JWSFilter.param.secretKey": secrets.token_urlsafe(48),
        "spark.ui.killEnabled": "false",
        "spark.worker.cleanup.enabled": "true",
    }
    write_private(state / "spark.conf", "".join(f"{k} {v}\n" for k, v in settings.items()))


class Daemon:
    """A master or a worker of the cluster, running as a child process."""

    def __init__(self, options, name, java_class, *arguments):
        state = options.state.resolve()
        self.name, self._log = name, state / f"{name}.log"
        home = spark_home()
        command = [home / "bin/spark-class", f"org.apache.spark.deploy.{java_class}"]
        command += ["--host", options.host, "--webui-port", "0"]
        command += ["--properties-file", state / "spark.conf", *map(str, arguments)]
        variables = {
            **os.environ,
            "SPARK_HOME": str(home),
            "SPARK_LOCAL_IP": options.host,
            "SPARK_LOCAL_DIRS": str(state / "scratch"),
            # Spark's own way to hand over a secret without showing it on a command line.
            "_SPARK_AUTH_SECRET": (state / "secret").read_text().strip(),
        }
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=variables
            )

    def wait_for(self, words):
        deadline = time.monotonic() + START_SECONDS
        while words not in self._log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{self.name} did not start. See {self._log}.")
            time.sleep(0.2)
        print(f"Started {self.name} as process {self.process.pid}.", flush=True)

    def stop(self):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.process.kill()


def free_port(host, wanted):
    """The port, once it is known to be free. Spark would quietly take the next one."""
    with socket.create_server((host, wanted)) as probe:
        return probe.getsockname()[1]


def run(options, cleanup):
    def start(*arguments):
        daemon = Daemon(options, *arguments)
        cleanup.callback(daemon.stop)
        return daemon

    prepare_state(options.state, bool(options.join))
    url, daemons = options.join, []
    if not url:
        port = free_port(options.host, options.port)
        url = f"spark://{options.host}:{port}"
        daemons.append(start("master", "master.Master", "--port", port))
        daemons[0].wait_for("New state: ALIVE")
    size = ("--cores", options.cores, "--memory", options.memory)
    workers = [
        start(name, "worker.Worker", *size, "--work-dir", options.state.resolve() / name, url)
        for name in (f"worker-{number + 1}" for number in range(options.workers))
    ]
    for worker in workers:
        worker.wait_for("Successfully registered with master")
    print(f"Set {SECRET_FILE_VARIABLE}={options.state.resolve() / 'secret'}")
    print(f"Ready for --spark {url}", flush=True)
    daemons += workers
    while daemons:
        time.sleep(1)
        for daemon in [each for each in daemons if each.process.poll() is not None]:
            print(f"{daemon.name} has stopped.", flush=True)
            daemons.remove(daemon)
    sys.exit("Nothing is left running.")


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), ExitStack() as cleanup:
            run(parse_options(), cleanup)
    except (VeilmineError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
