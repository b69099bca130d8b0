"""Mine on a standalone cluster on loopback, kill a worker midway, and check the answer.

Also reports the driver's peak memory, and checks the cluster's ports and command lines.
FILE has one basket per line, as numbers split by spaces.
"""

import argparse
import http.client
import ipaddress
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
from helpers.repeated_sales import RepeatedSales, add_sales_options
from helpers.timing import peak_bytes

import veilmine
from veilmine.protocol.consent import read_invite
from veilmine_common.progress import Stage
from veilmine_common.protocol.invite import Address
from veilmine_common.spark.master import SECRET_FILE_VARIABLE
from veilmine_provider.storage.state import StateDirectory


def start(cleanup, command, last_words, variables=None):
    """A process that is stopped at the end, and what it printed up to `last_words`."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables)
    cleanup.enter_context(process)
    cleanup.callback(process.terminate)
    printed = ""
    while last_words not in printed:
        printed += process.stdout.readline() or sys.exit(f"{command[1]} did not start.")
    return psutil.Process(process.pid), printed


def start_provider(cleanup, folder, master, heap):
    state = StateDirectory(folder / "provider")
    state.invite("founder", Address("127.0.0.1", 1), folder / "founder.invite")
    command = [Path(sys.executable).with_name("veilmine-provider"), "serve", "--spark", master]
    command += ["--state", folder / "provider", "--listen", "127.0.0.1:0"]
    variables = {SECRET_FILE_VARIABLE: str(folder / "cluster/secret"), "SPARK_DRIVER_MEMORY": heap}
    provider, printed = start(cleanup, command, "Listening", os.environ | variables)
    state.invite("shop", Address.parse(printed.split()[-1]), folder / "shop.invite")
    return provider, folder / "shop.invite"


def check_exposure(processes, cluster_state):
    secret, ports = (cluster_state / "secret").read_text(), 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if secret in " ".join(process.cmdline()):
                sys.exit(f"The secret is on the command line of process {process.pid}.")
            for link in process.net_connections():
                host = ipaddress.ip_address(link.laddr.ip.removeprefix("::ffff:"))
                if link.status == psutil.CONN_LISTEN and not host.is_loopback:
                    sys.exit(f"Process {process.pid} listens on {host}.")
                ports += link.status == psutil.CONN_LISTEN
    logs = "".join(log.read_text() for log in cluster_state.glob("*.log"))
    pages = re.findall(r"WebUI to \S+ and started at http://\S+:(\d+)", logs)
    for port in pages:
        with closing(http.client.HTTPConnection("127.0.0.1", int(port))) as page:
            page.request("GET", "/")
            if page.getresponse().status != http.HTTPStatus.FORBIDDEN:
                sys.exit(f"The page on port {port} is open.")
    print(f"All {ports} ports are on loopback, and {len(pages)} web pages refuse a visitor.")


def killer(worker, share):
    """A progress listener that ends a worker and its executors at once, as a power cut would."""

    def on_progress(stage, done, total):
        if stage is Stage.MINING and share * total <= done < total and not killed:
            killed.extend([worker, *worker.children(recursive=True)])
            for process in killed:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            print(f"Killed a worker ({len(killed)} processes) after {done} of {total} tasks.")

    killed = []
    return on_progress, killed


def check_blind(sales, invite):
    rows = [[str(item) for item in row] for row in sales.rows[:2000]]
    options = {"min_support": "3%", "provider": invite}
    blind = veilmine.mine(rows, privacy="blind", engine="spark", **options)
    if list(blind.itemsets) != list(veilmine.mine(rows, privacy="symbols", **options).itemsets):
        sys.exit("Blind mining on the cluster differs from the native engine.")
    print(f"Blind mining on the cluster matched, in {len(blind.disclosure.rounds)} round(s).")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_sales_options(parser)
    parser.add_argument("--driver-memory", default="512m", help="its heap; default: %(default)s")
    parser.add_argument("--kill-at", type=float, default=0.5, help="share of tasks; default: 0.5")
    options = parser.parse_args()
    sales = RepeatedSales(options.file, options.times, options.min_support)
    print(sales, flush=True)

    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        command = [sys.executable, Path(__file__).parents[1] / "spark_cluster.py", "--port", "0"]
        cluster, printed = start(cleanup, [*command, "--state", folder / "cluster"], "Ready")
        provider, invite = start_provider(
            cleanup, folder, printed.split()[-1], options.driver_memory
        )
        worker = psutil.Process(int(re.search(r"worker-1 as process (\d+)", printed)[1]))
        check_blind(sales, invite)
        family = [*cluster.children(recursive=True), provider, *provider.children(recursive=True)]
        check_exposure(family, folder / "cluster")

        on_progress, killed = killer(worker, options.kill_at)
        started = time.perf_counter()
        tree = sales.mine(read_invite(invite), on_progress=on_progress)
        seconds = time.perf_counter() - started
        sales.check(sales.itemsets_of(tree))
        if not killed:
            sys.exit("The job ended before a worker could be killed. Raise --times.")
        print(f"The answer is exact, after {seconds:.0f} s.")
        (jvm,) = [each for each in provider.children(recursive=True) if each.name() == "java"]
        python_mb, jvm_mb = (peak_bytes(each) / 1e6 for each in (jvm.parent(), jvm))
        print(
            f"Peak resident memory: the worker {python_mb:,.0f} MB, and its JVM "
            f"{jvm_mb:,.0f} MB with a heap of {options.driver_memory}."
        )


if __name__ == "__main__":
    main()
