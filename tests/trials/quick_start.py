"""The quick start of docs/provider.md, word for word, on two hosts that are network namespaces."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

from tests.support import oracle
from tests.support.harness import BIN, succeed, write_baskets

_PAGE = Path(__file__).parents[2] / "docs/provider.md"


def run(folder, report):
    section = _PAGE.read_text("utf-8").split("## Two machines")[1].split("\n## ")[0]
    operator, owner = (b.splitlines() for b in re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    network, last = re.search(r"--address ([\d.]+)\.(\d+):", section).groups()
    with ExitStack() as stack:
        provider, shop = (_host(stack, folder / name) for name in ("provider", "shop"))
        _ip(f"-n {provider.name} link add name link0 type veth peer name link0 netns {shop.name}")
        for host, number in ((provider, int(last)), (shop, int(last) + 1)):
            _ip(f"-n {host.name} address add {network}.{number}/24 dev link0")
            _ip(f"-n {host.name} link set link0 up")
        for line in operator[:-1]:
            provider.run(line, report)
        server = stack.enter_context(provider.start(operator[-1], report))
        stack.callback(server.terminate)
        assert "Listening" in server.stdout.readline()

        (invite,) = provider.folder.glob("*.invite")
        shutil.copy(invite, shop.folder)
        sales = write_baskets(shop.folder / "orders.csv", oracle.shop(1, 3000, items=8))
        for line in owner:
            shop.run(line, report)
        succeed("veilmine", "mine", sales, "--min-support", "1%", "-o", folder / "at-home.csv")
        written = [path for path in shop.folder.glob("*.csv") if path != sales]
        assert written
        assert {path.read_bytes() for path in written} == {(folder / "at-home.csv").read_bytes()}
        report(f"{len(written)} files hold the same bytes as mining at home gives.")


class _Host:
    def __init__(self, folder):
        self.folder, self.name = folder, f"veilmine-{os.getpid()}-{folder.name}"

    def start(self, line, report):
        report(f"{self.folder.name}$ {line}")
        variables = {name: text for name, text in os.environ.items() if "proxy" not in name.lower()}
        variables["PATH"] = f"{BIN}{os.pathsep}{variables['PATH']}"
        command = ["ip", "netns", "exec", self.name, "sh", "-c", f"exec {line}"]
        return subprocess.Popen(
            command, cwd=self.folder, env=variables, stdout=subprocess.PIPE, text=True
        )

    def run(self, line, report):
        with self.start(line, report) as process:
            process.communicate(timeout=300)
        assert process.returncode == 0


def _host(stack, folder):
    folder.mkdir()
    host = _Host(folder)
    _ip(f"netns add {host.name}")
    stack.callback(_ip, f"netns delete {host.name}")
    _ip(f"-n {host.name} link set lo up")
    return host


def _ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)
