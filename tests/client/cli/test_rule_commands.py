import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import veilmine
from tests.support.harness import succeed, write_baskets
from veilmine.sample_shop import write_sample_shop

GUIDE = (Path(__file__).parents[3] / "docs/rules.md").read_text("utf-8")


def test_the_guides_commands_print_what_it_shows(tmp_path):
    write_sample_shop(tmp_path / "orders.csv")
    (tmp_path / "aisles.csv").write_text(re.search(r"```csv\n(.*?)```", GUIDE, re.DOTALL)[1])
    examples = re.findall(r"```console\n\$ (.*?)\n(.*?)```", GUIDE, re.DOTALL)
    assert len(examples) >= 4
    for command, shown in examples:
        assert succeed(*shlex.split(command), cwd=tmp_path).stdout == shown


def test_a_detached_job_is_grouped_priced_filtered_and_reported_like_any_other(provider, tmp_path):
    write_sample_shop(tmp_path / "orders.csv")
    (tmp_path / "aisles.csv").write_text("Parmesan,Cheese\nManchego,Cheese\n")
    invite = provider.add_tenant("deli-with-aisles")

    def command(line):
        return succeed("veilmine", *line.split(), cwd=tmp_path)

    job = "mine orders.csv --categories aisles.csv --left cheese --min-lift 1.5 --alpha 1%"
    direct = command(f"{job} -o direct.csv")
    command(
        f"{job} -o later.csv --report later.html --provider {invite} --privacy symbols --detach"
    )
    other = command("jobs fetch --right cheese --max-length 2 -o other.csv")
    assert "kept until you save it unfiltered" in other.stderr
    assert {rule.consequents for rule in veilmine.read_rules(tmp_path / "other.csv")} == {
        ("Cheese",)
    }

    fetched = command("jobs fetch")
    assert "Revenue" in direct.stdout
    assert fetched.stdout == direct.stdout
    assert "Chose --min-support" in fetched.stderr
    assert (tmp_path / "later.csv").read_bytes() == (tmp_path / "direct.csv").read_bytes()
    assert "can name most symbols" in (tmp_path / "later.html").read_text()
    assert veilmine.pending_jobs() == []


def test_recommend_keeps_names_as_text_and_hide_writes_its_page(tmp_path):
    names = ["=cmd|x", "[bold]<script>\u202e"]
    write_baskets(tmp_path / "sales.csv", [names, ["bag"]] * 3)
    veilmine.mine(tmp_path / "sales.csv").save(tmp_path / "r.xlsx")
    cart = ("veilmine", "recommend", tmp_path / "r.xlsx", names[0])
    assert re.search(r"^\[bold]<script> +=cmd\|x +3 of 3", succeed(*cart).stdout, re.MULTILINE)
    assert json.loads(succeed(*cart, "--json").stdout)["item"] == names[1]

    line = "hide sales.csv --min-count 2 --itemset bag -o shared.csv --report page.html"
    succeed("veilmine", *line.split(), cwd=tmp_path)
    assert "Not for sharing" in (tmp_path / "page.html").read_text()


def test_a_small_job_loads_no_library_that_it_does_not_need(tmp_path):
    write_sample_shop(tmp_path / "orders.csv")
    command = [sys.executable, "-X", "importtime", "-m", "veilmine", "mine", "orders.csv"]
    done = subprocess.run([*command, "--significant"], cwd=tmp_path, capture_output=True, text=True)
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "Strong evidence" in done.stdout
    assert "numpy" in loaded
    assert not loaded & {"numba", "scipy", "pandas", "polars", "xlsxwriter", "veilmine.report"}


def test_the_analysts_commands_run_as_their_guide_gives_them(tmp_path):
    write_sample_shop(tmp_path / "orders.csv")
    guide = (Path(__file__).parents[3] / "docs/analysis.md").read_text()
    commands = re.search(r"```sh\n(.*?)```", guide, re.DOTALL)[1].splitlines()
    _, recounted, compared, offered = (succeed(*c.split(), cwd=tmp_path).stdout for c in commands)
    march, later = (veilmine.read_rules(tmp_path / name) for name in ("march.csv", "later.csv"))
    assert list(map(str, later)) == list(map(str, march))
    assert f"Counted {len(march)} rules in {later[0].baskets:,} baskets." in recounted
    assert "across 7 slices by weekday. No pairing" in compared
    assert "200 offers for 40 of 40 items" in offered


def test_a_detached_job_remembers_products_and_families_and_is_sorted_later(provider, tmp_path):
    kinds = {"Tea": "A", "Postage": "B", "Jam": "A"}
    lines = (f"{order},{item},{kind},2\n" for order in range(3) for item, kind in kinds.items())
    (tmp_path / "s.csv").write_text("Order,Item,Range,Price\n" + "".join(lines))
    job = "mine s.csv --max-length 2 --product postage --family-column Range --privacy symbols"
    invite = provider.add_tenant("with-families")
    succeed("veilmine", *job.split(), "--detach", "--provider", invite, cwd=tmp_path)
    shown = succeed("veilmine", "jobs", "fetch", "--sort", "opportunity").stdout
    assert "The filters keep 4." in shown
    assert shown.count("Postage") == shown.count("Opportunity 0.00") == 4
