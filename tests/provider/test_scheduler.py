from veilmine_provider.scheduling.scheduler import next_round
from veilmine_provider.storage.ledger import Round

BLANK = Round(*[None] * len(Round._fields))
# Three workers in all, and two for each tenant.
LIMITS = 3, dict.fromkeys("abc", 2)


def rounds(*tenants, engine="native"):
    return [
        BLANK._replace(number=number, tenant=tenant, engine=engine)
        for number, tenant in enumerate(tenants)
    ]


def test_tenants_take_turns_however_long_their_queues():
    queued, served, order = rounds(*"aaaabbc"), {}, ""
    while chosen := next_round(queued, [], served, *LIMITS):
        queued.remove(chosen)
        order += chosen.tenant
        served[chosen.tenant] = len(order)
    assert order == "abcabaa"


def test_one_tenant_never_has_every_worker():
    assert next_round(rounds("a"), rounds("a", "a"), {}, *LIMITS) is None
    assert next_round(rounds("a", "b"), rounds("a", "a"), {}, *LIMITS).tenant == "b"
    assert next_round(rounds("c"), rounds("a", "a", "b"), {}, *LIMITS) is None


def test_spark_rounds_wait_for_each_other_and_hold_up_no_other():
    on_spark = rounds("a", engine="spark")
    queued = rounds("b", engine="spark") + rounds("c")
    assert next_round(queued, on_spark, {}, *LIMITS).tenant == "c"
