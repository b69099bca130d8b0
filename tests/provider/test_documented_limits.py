import re
from dataclasses import asdict
from pathlib import Path

from veilmine_provider.limits import ProviderLimits


def test_the_docs_give_every_limit_with_its_default():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text("utf-8")
    listed = {name: int(value) for name, value in re.findall(r"\| `(\w+)` \| (\d+) \|", page)}
    assert listed == asdict(ProviderLimits())
