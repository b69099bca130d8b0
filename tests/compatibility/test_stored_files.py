"""What users stored with the released code opens today, and does its job."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import veilmine
from tests.compatibility import shop
from tests.compatibility.versions import PROGRAMS, TODAY
from tests.support import oracle
from tests.support.accidents import Machine
from tests.support.harness import Provider, wait_until

pytestmark = pytest.mark.xdist_group("released")

SOLD, SOLD_BY_NOW = shop.baskets(300), shop.baskets(400)
THRESHOLDS = ("--min-count", 20, "--min-confidence", "30%")
ITEMSETS = oracle.itemsets(SOLD, 20)
RULES = {
    (left, right): (ITEMSETS[left | right], ITEMSETS[left], ITEMSETS[right], len(SOLD))
    for left, right in oracle.rules(ITEMSETS, Fraction(3, 10))
}
TABLE_FORMATS = ["csv", "jsonl", "xlsx", "parquet"]


def assert_right_rules(rules):
    found = {
        (frozenset(each.antecedents), frozenset(each.consequents)): each for each in list(rules)
    }
    assert {
        sides: (each.count, each.antecedent_count, each.consequent_count, each.baskets)
        for sides, each in found.items()
    } == RULES
    for (left, right), rule in found.items():
        assert rule.revenue == rule.count * sum(shop.PRICES[item] for item in left | right)


def write_certificate(folder):
    """One for localhost that is its own root, and so stands in for a public CA."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    day = timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, unencrypted = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "chain.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, unencrypted)
    )
    return "--certificate", folder / "chain.pem", "--certificate-key", folder / "key.pem"


@pytest.fixture(scope="module")
def stored(released, tmp_path_factory):
    """The released code's files, with today's provider serving the state that it left.

    The released server is killed with one round ready, one running and one queued.
    """
    folder = tmp_path_factory.mktemp("stored")
    state, jobs = folder / "state", {}
    as_owner = {"cwd": folder, "XDG_CONFIG_HOME": folder / "settings"}
    shop.write_orders(folder / "orders.csv", SOLD)

    def operate(*arguments):
        released.run("veilmine-provider", *arguments, "--state", state, cwd=folder)

    def invite(name, address, *options):
        operate("invite", name, "--address", address, "-o", f"{name}.invite", *options)

    def detach(until):
        sent = ("mine", "orders.csv", *THRESHOLDS, "--provider", "deli.invite", "--detach")
        job = released.run("veilmine", *sent, "-o", f"{until}.csv", **as_owner).split()[-1]
        wait_until(lambda: until in {each["state"] for each in released.listing("jobs", state)})
        jobs[until] = job

    # The first invite makes the state, which the server needs before it picks a port.
    invite("founder", "127.0.0.1:1")
    with released.serving(state, "127.0.0.1:0", "--limit=workers=1") as (server, address):
        invite("deli", address)
        invite("public", address.replace("127.0.0.1", "localhost"), "--public-ca")
        invite("revoked", address)
        operate("revoke", "revoked")
        jobs["downloaded"] = released.python(PROGRAMS / "store_files.py", **as_owner).strip()
        detach("ready")
        (worker,) = psutil.Process(server.pid).children()
        worker.suspend()
        try:
            detach("running")
            # The two unfinished rounds then need a sealing key each.
            operate("rotate-key")
            detach("queued")
        finally:
            server.kill()
            worker.kill()
    shutil.copytree(state, folder / "state-as-left")
    with TODAY.serving(state, address, *write_certificate(folder)):
        yield SimpleNamespace(folder=folder, jobs=jobs, as_owner=as_owner)


def test_the_files_are_of_the_released_versions(stored):
    def version_of(name):
        return json.loads((stored.folder / name).read_text())["version"]

    assert (version_of("deli.invite"), version_of("public.invite")) == (1, 2)
    with closing(sqlite3.connect(stored.folder / "state-as-left/provider.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
    (record,) = stored.folder.glob("private-plain/releases/*.npz")
    with np.load(record) as arrays:
        assert arrays["version"] == 1
    assert (
        json.loads((stored.folder / "rules.jsonl").read_bytes().splitlines()[0])["format_version"]
        == 1
    )


def test_a_providers_tenants_rounds_and_usage_are_all_there(stored, released, tmp_path):
    state = shutil.copytree(stored.folder / "state-as-left", tmp_path / "state")
    listings = {"tenants": (), "jobs": ("--all",), "usage": ("--since", "2020-01-01")}
    then = {name: released.listing(name, state, *options) for name, options in listings.items()}
    assert Counter(each["access"] for each in then["tenants"]) == {"active": 3, "revoked": 1}
    assert {each["state"] for each in then["jobs"]} == {"fetched", "ready", "running", "queued"}
    for name, options in listings.items():
        for old, new in zip(then[name], TODAY.listing(name, state, *options), strict=True):
            assert old.items() <= new.items()


def test_a_released_backup_is_restored_and_a_later_revocation_stays(stored, released, tmp_path):
    state = shutil.copytree(stored.folder / "state-as-left", tmp_path / "state")
    with (
        closing(sqlite3.connect(state / "provider.db")) as source,
        closing(sqlite3.connect(tmp_path / "copy.db")) as copy,
    ):
        source.backup(copy)
    released.run("veilmine-provider", "revoke", "public", "--state", state)
    jobs = released.listing("jobs", state)
    said = TODAY.run("veilmine-provider", "restore", tmp_path / "copy.db", "--state", state)
    assert "with access: deli, founder." in said
    assert TODAY.listing("jobs", state) == jobs


def test_an_upgrade_under_a_wrong_clock_expires_nothing(stored, tmp_path):
    state = shutil.copytree(stored.folder / "state-as-left", tmp_path / "state")
    machine = Machine(tmp_path)
    machine.set_clock(40)
    provider = Provider(tmp_path, ["--metrics=off"], environment=machine.environment)
    provider.start()
    # The first checkpoint follows the first sweep.
    wait_until((state / "provider.latest").exists)
    provider.kill()
    assert {"ready", "fetched"} <= {each.state for each in provider.rounds()}
    assert not provider.events("expired")


@pytest.mark.parametrize("left_as", ["downloaded", "ready", "running", "queued"])
def test_a_pending_job_gives_its_rules(stored, left_as):
    TODAY.run("veilmine", "jobs", "fetch", stored.jobs[left_as], **stored.as_owner)
    assert_right_rules(veilmine.read_rules(stored.folder / f"{left_as}.csv"))


@pytest.mark.parametrize(("has_consent", "privacy"), [(True, "symbols"), (False, "blind")])
def test_an_invite_mines_at_the_privacy_that_was_agreed(stored, monkeypatch, has_consent, privacy):
    if has_consent:
        monkeypatch.setenv("XDG_CONFIG_HOME", str(stored.folder / "settings"))
    sales, invite = stored.folder / "orders.csv", stored.folder / "deli.invite"
    result = veilmine.mine(sales, min_count=20, min_confidence="30%", provider=invite)
    assert result.disclosure.privacy == privacy
    assert_right_rules(result.rules)


def test_an_invite_for_a_public_certificate_mines(stored, tmp_path):
    options = ("--provider", "public.invite", "--privacy", "symbols", "-o", tmp_path / "rules.csv")
    roots = {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": stored.folder / "chain.pem"}
    TODAY.run("veilmine", "mine", "orders.csv", *THRESHOLDS, *options, cwd=stored.folder, **roots)
    assert_right_rules(veilmine.read_rules(tmp_path / "rules.csv"))


def test_a_revoked_tenant_stays_out(stored):
    with pytest.raises(veilmine.AccessDeniedError):
        veilmine.mine(SOLD, provider=stored.folder / "revoked.invite", privacy="symbols")


@pytest.mark.parametrize("suffix", [*TABLE_FORMATS, "pmml"])
def test_rules_are_read_and_give_offers_and_secrets(stored, suffix):
    path = stored.folder / f"rules.{suffix}"
    assert_right_rules(veilmine.read_rules(path))
    assert veilmine.recommend(path, ["Tea"])[0].item == "Milk"
    assert veilmine.suggest(path).items == ["Milk"]


@pytest.mark.parametrize("suffix", TABLE_FORMATS)
def test_itemsets_are_read(stored, suffix):
    itemsets = veilmine.read_itemsets(stored.folder / f"itemsets.{suffix}")
    assert {frozenset(each.items): each.count for each in itemsets} == ITEMSETS


def test_suggested_secrets_are_hidden(stored, tmp_path):
    secret = (frozenset({"Tea"}), frozenset({"Milk"}))
    assert secret in oracle.rules(ITEMSETS, Fraction(3, 4))
    options = ("--from", "secrets.txt", "--min-count", 20, "--min-confidence", "75%")
    TODAY.run(
        "veilmine", "hide", "orders.csv", *options, "-o", tmp_path / "s.csv", cwd=stored.folder
    )
    shared = [items for items, _ in shop.read_shared(tmp_path / "s.csv")]
    assert secret not in oracle.rules(oracle.itemsets(shared, 20), Fraction(3, 4))


@pytest.fixture
def hide_again(stored, tmp_path):
    """Hides a longer period, with a copy of the private folder of one released file."""

    def hide(release, secret, **options):
        private = shutil.copytree(stored.folder / f"private-{release}", tmp_path / "private")
        sales = shop.write_orders(tmp_path / "orders.csv", options.pop("sold", SOLD_BY_NOW))
        output = tmp_path / "shared.csv"
        report = veilmine.hide(sales, [secret], output, private_folder=private, **options)
        return report, shop.read_shared(output)

    return hide


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("release", ["plain", "kept", "invented"])
def test_a_releases_edits_are_repeated(stored, hide_again, release, is_named):
    path, keeps_store = stored.folder / f"shared-{release}.csv", release == "kept"
    earlier, unedited = shop.read_shared(path), shop.as_shared(SOLD_BY_NOW, keeps_store)
    edits = shop.purchases(earlier) - shop.purchases(unedited[: len(SOLD)])
    assert Counter(earlier) != Counter(unedited[: len(SOLD)])
    assert bool(edits) == (release == "invented")

    # This secret needs no edit, so every edit must come from the record.
    _, shared = hide_again(
        release,
        shop.NEVER_TOGETHER,
        min_count=20,
        method="fsr",
        keep=["Store"] * keeps_store,
        after=path if is_named else None,
    )
    assert Counter(shared) == Counter(earlier + unedited[len(SOLD) :])


def test_the_default_method_follows_a_release_on_the_command_line(stored, tmp_path):
    private = shutil.copytree(stored.folder / "private-plain", tmp_path / "private")
    sales = shop.write_orders(tmp_path / "orders.csv", SOLD_BY_NOW)
    options = ("--from", "secrets.txt", "--after", "shared-plain.csv", "--private-folder", private)
    command = ("hide", sales, *options, "--json", "-o", tmp_path / "shared.csv")
    comparison = json.loads(TODAY.run("veilmine", *command, cwd=stored.folder))["comparison"]
    earlier = shop.purchases(shop.read_shared(stored.folder / "shared-plain.csv"))
    assert comparison["shared_baskets"] == len(SOLD)
    assert comparison["repeated_edits"] == sum(map(len, SOLD)) - earlier.total() > 0


@pytest.mark.parametrize(("release", "keep"), [("plain", ["Store"]), ("kept", [])])
def test_a_release_with_other_columns_is_recognised(hide_again, release, keep):
    with pytest.raises(veilmine.InputError, match="with other columns"):
        hide_again(release, shop.NEVER_TOGETHER, sold=SOLD, min_count=20, method="fsr", keep=keep)
