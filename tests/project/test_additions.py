"""A layout, a round and a page each need only the files that docs/contributing.md names."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run_with(tmp_path):
    """What a program prints, in a copy of the source with these texts added to these files."""

    def run_with(additions, program):
        folders = [tmp_path / name for name in ("client", "provider")]
        for folder in folders:
            shutil.copytree(ROOT / folder.name, folder)
        assert len(additions) <= 2
        for name, text in additions.items():
            with (tmp_path / name).open("a", encoding="utf-8") as file:
                file.write(textwrap.dedent(text))
        paths = os.pathsep.join(map(str, [*folders, ROOT / "common"]))
        done = subprocess.run(
            [sys.executable, "-c", f"import veilmine\n{textwrap.dedent(program)}"],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": paths},
            capture_output=True,
            text=True,
        )
        assert not done.returncode, done.stderr
        return done.stdout

    return run_with


def test_an_export_layout(run_with, tmp_path):
    preset = """
        [[presets]]
        name = "Tillo"
        has = ["Slip", "Ware sold"]
        columns = { basket = ["Slip"], item = ["Ware sold"] }
    """
    (tmp_path / "till.csv").write_text("Slip,Ware sold\n1,Tea\n1,Jam\n")
    printed = run_with(
        {"client/veilmine/sales/detection/vendor_presets.toml": preset},
        "print(veilmine.read_baskets('till.csv').notes)",
    )
    assert "1 basket and 2 items from till.csv, as a Tillo export" in printed


def test_a_report_page(run_with):
    module = """
        from veilmine.report.page import Page
        from veilmine.report.pages import page_of
        from veilmine.sales.baskets import Baskets

        @page_of.register
        def catalogue_page(sales: Baskets) -> Page:
            return Page("pages/catalogue.html", {"sales": sales})
    """
    template = """
        {% extends "base.html" %}
        {% block title %}Catalogue{% endblock %}
        {% block main %}We sell {{ sales.items | listed }}.{% endblock %}
    """
    printed = run_with(
        {
            "client/veilmine/report/pages/catalogue.py": module,
            "client/veilmine/report/templates/pages/catalogue.html": template,
        },
        """
        open("sales.csv", "w").write("Order,Item\\n1,Tea\\n1,Jam\\n")
        veilmine.save_report(veilmine.read_baskets("sales.csv"), "page.html")
        print("We sell Jam and Tea." in open("page.html", encoding="utf-8").read())
        """,
    )
    assert printed.strip() == "True"


def test_a_kind_of_round(run_with):
    answering = """
        from veilmine_common.wire import mining_pb2 as wire
        from veilmine_provider.rounds import TaskSummary

        def summarise(first):
            return TaskSummary("repeat", "native")

        def answer(first, rest, engines, cleanup, on_progress):
            content = b"".join(part.payload for part in rest)
            return iter([wire.ReplyPart(payload=content * first.named_task.numbers["times"])])
    """
    asking = """
        from veilmine_common.wire import mining_pb2 as wire

        def repeated(job, content, times):
            task = wire.NamedTask(name="repeat", numbers={"times": times})
            parts = [wire.RequestPart(named_task=task), wire.RequestPart(payload=content)]
            return b"".join(part.payload for part in job.run_round(parts))
    """
    printed = run_with(
        {
            "provider/veilmine_provider/rounds/repeat.py": answering,
            "client/veilmine/protocol/repeat.py": asking,
        },
        """
        from veilmine.protocol import channel, repeat, sealed_job
        with veilmine.EmbeddedProvider("mlxtend") as provider:
            with channel.connect(provider.wait_for_invite(), lambda *_: None) as connection:
                print(repeat.repeated(sealed_job.SealedJob(connection), b"ab", 3).decode())
        """,
    )
    assert printed.strip() == "ababab"
