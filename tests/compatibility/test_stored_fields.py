"""The fields of each record that today's code stores. To change one, raise its version."""

import json
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pytest

import veilmine
from tests.compatibility import shop
from tests.compatibility.versions import TODAY

pytestmark = pytest.mark.xdist_group("released")

INVITE = "format version address ca_certificate signing_key token"
TASK = "min_count min_confidence max_length engine algorithm kind top"
RULE = (
    "antecedents,consequents,count,antecedent support,consequent support,support,confidence,lift,"
    "representativity,leverage,conviction,zhangs_metric,jaccard,certainty,kulczynski,"
    "antecedent_count,consequent_count,baskets,format_version,min_count,min_confidence,mined_by,"
    "filters,revenue"
)


def assert_fields(record, names):
    assert set(record) == set(names.split())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("today")
    state, invite = folder / "state", folder / "deli.invite"
    sales = shop.write_orders(folder / "orders.csv", shop.baskets(300))

    def add_tenant(name, address, *options):
        options = ("--state", state, "--address", address, "-o", f"{name}.invite", *options)
        TODAY.run("veilmine-provider", "invite", name, *options, cwd=folder)

    add_tenant("public", "localhost:1", "--public-ca")
    with TODAY.serving(state, "127.0.0.1:0") as (_, address), pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(folder))
        add_tenant("deli", address)
        veilmine.allow_symbols(invite)
        result = veilmine.submit(sales, provider=invite, min_count=20).fetch()
        for suffix in ("csv", "jsonl"):
            result.save(folder / f"rules.{suffix}", folder / f"itemsets.{suffix}")
        veilmine.suggest(result.rules).save(folder / "secrets.txt")
        veilmine.hide(sales, ["Tea, Milk"], folder / "shared.csv")
    return folder


@pytest.mark.parametrize(
    ("pattern", "version", "fields"),
    [
        ("deli.invite", 1, INVITE),
        ("public.invite", 2, INVITE),
        ("state/keys.json", 1, "version ca_key ca_certificate signing_key"),
        ("state/sealing-key-*.json", 1, "version expires_at seed"),
        ("state/provider.latest", 1, "version signing_key generation tenants"),
        ("veilmine/owner-key.json", 1, "version key"),
        ("veilmine/symbols-allowed.json", 1, "version providers"),
    ],
)
def test_json_records(folder, pattern, version, fields):
    (path,) = folder.glob(pattern)
    record = json.loads(path.read_text())
    assert record["version"] == version
    assert_fields(record, fields)


def test_the_record_of_a_release(folder):
    (path,) = folder.glob("veilmine/releases/*.npz")
    with np.load(path) as record:
        assert record["version"] == 2
        assert_fields(
            record,
            "version name date baskets kinds contents removed moved invented forced links columns "
            "key_mark",
        )


def test_the_record_of_a_job(folder):
    (path,) = folder.glob("veilmine/jobs/*.npz")
    with np.load(path) as record:
        assert_fields(record, "ticket texts starts contents amounts item_of_symbol")
        ticket, texts = (json.loads(record[name].tobytes()) for name in ("ticket", "texts"))
    assert ticket["version"] == 2
    assert_fields(
        ticket,
        "version invite job_id job_key request_digest bytes_sent submitted_at sales_file inputs "
        "asked sent verify outputs filter",
    )
    assert_fields(ticket["invite"], INVITE)
    assert_fields(ticket["asked"], TASK)
    assert_fields(ticket["sent"], TASK)
    assert_fields(
        ticket["filter"],
        "item left right without min_lift min_length max_length non_redundant significant "
        "alpha correction across_families",
    )
    assert_fields(texts, "items notes paths is_grouped families products non_products all_products")


def test_the_providers_database(folder):
    with closing(sqlite3.connect(folder / "state/provider.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (3,)
        columns = dict(
            database.execute(
                "SELECT m.name, group_concat(c.name, ' ') FROM sqlite_master m,"
                " pragma_table_info(m.name) c WHERE m.name NOT LIKE 'sqlite%' GROUP BY m.name"
            )
        )
    assert_fields(
        columns, "tenants rounds usage limits provider clock groups group_seats group_sums"
    )
    assert_fields(columns["limits"].split(), "tenant name value")
    assert_fields(columns["provider"].split(), "signing_key generation")
    assert_fields(columns["clock"].split(), "seconds date_offset doubted_seconds latest_date")
    assert_fields(columns["tenants"].split(), "name token_hash invited_at changes")
    assert_fields(
        columns["rounds"].split(),
        "number tenant job_id round privacy engine is_detached sealing_key_id state batches "
        "request_bytes reply_bytes starts reruns seconds created_at changed_at failure_status "
        "failure begun_at needed_bytes",
    )
    assert_fields(
        columns["usage"].split(), "tenant day begun rounds seconds request_bytes reply_bytes"
    )


def test_a_providers_backup(folder):
    TODAY.run("veilmine-provider", "backup", "--state", "state", "-o", "backup", cwd=folder)
    with zipfile.ZipFile(folder / "backup") as archive:
        assert_fields(archive.namelist(), "backup.json keys.json provider.db")
        manifest = json.loads(archive.read("backup.json"))
    assert manifest["version"] == 1
    assert_fields(manifest, "format version made_at state has_keys_apart")
    tenant = json.loads((folder / "state/provider.latest").read_text())["tenants"][0]
    assert_fields(tenant, "name token_hash invited_at changes")


def test_rules_itemsets_and_secrets(folder):
    def first_line(name):
        return (folder / name).read_text("utf-8-sig").splitlines()[0]

    rule = json.loads(first_line("rules.jsonl"))
    assert rule["format_version"] == 2
    assert first_line("rules.csv") == ",".join(rule) == RULE
    assert first_line("itemsets.csv") == "items,count"
    assert_fields(json.loads(first_line("itemsets.jsonl")), "items count")
    assert first_line("secrets.txt") == "# Veilmine secrets, format 1"
