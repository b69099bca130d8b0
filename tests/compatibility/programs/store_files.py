"""Run by the released code, beside orders.csv and deli.invite: leaves what an owner would keep."""

import veilmine

options = {"min_count": 20, "min_confidence": "30%", "provider": "deli.invite"}
veilmine.allow_symbols("deli.invite")
result = veilmine.mine("orders.csv", **options)
for suffix in ("csv", "jsonl", "xlsx", "parquet"):
    result.save(rules=f"rules.{suffix}", itemsets=f"itemsets.{suffix}")
result.save(rules="rules.pmml")
veilmine.suggest(result).save("secrets.txt")

for name, choices in {
    "plain": {},
    "kept": {"keep": "Store"},
    "invented": {"method": "isl"},
}.items():
    veilmine.hide(
        "orders.csv",
        "secrets.txt",
        f"shared-{name}.csv",
        min_count=20,
        min_confidence="75%",
        private_folder=f"private-{name}",
        **choices,
    )

job = veilmine.submit("orders.csv", outputs={"output": "downloaded.csv"}, **options)
job.fetch()
print(job.id)
