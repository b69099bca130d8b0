"""The demo: a made-up corner deli's sales, taken through the whole job.

Every figure that it prints comes from the run that it describes.
"""

import os
import tempfile
from pathlib import Path
from typing import Any

import veilmine
from veilmine.cli import display, hiding_summary
from veilmine.cli.progress import showing_progress
from veilmine.phrasing import counted, data_size
from veilmine.sample_shop import write_sample_shop
from veilmine_common.ragged import Ragged

_SUPPORT, _CONFIDENCE = "1%", "50%"
_SAMPLES = _SECRETS = 3


def walk_through(folder: Path) -> None:
    """Mine and hide the deli's sales in this folder, and describe each step."""
    write_sample_shop(folder / "orders.csv")
    baskets = veilmine.read_baskets(folder / "orders.csv")
    heading("1. The owner reads a corner deli's sales")
    print(f"orders.csv holds {len(baskets):,} baskets of {len(baskets.items)} products, such as:")
    for basket in [basket for basket in baskets if len(basket) > 2][:_SAMPLES]:
        print(f"    {', '.join(basket)}")

    result = _mine(baskets, "symbols")
    result.save(folder / "rules.csv")
    print(
        f"A support of {_SUPPORT} is {result.min_count} baskets; the confidence is {_CONFIDENCE}."
    )
    if result.disclosure.baskets_of_symbol:
        _show_exchange(result, result.disclosure.baskets_of_symbol)
    heading("6. The owner opens the result, checks it and maps the symbols back")
    print(f"The most confident of the {len(result.rules)} rules:\n")
    display.print_rules(result.rules[:6])

    _compare_with_blind(baskets, result)
    _hide_the_strongest(baskets, folder)


def _mine(baskets: veilmine.Baskets, privacy: str) -> veilmine.MiningResult:
    with showing_progress() as on_progress:
        return veilmine.mine(
            baskets,
            min_support=_SUPPORT,
            min_confidence=_CONFIDENCE,
            privacy=privacy,
            progress=on_progress,
        )


def _show_exchange(result: veilmine.MiningResult, bitmaps: Ragged) -> None:
    sent = result.disclosure
    heading("2. Products become random symbols, and the baskets are shuffled")
    print(f"{len(bitmaps)} products are frequent. Names, receipts, dates and prices stay here.")

    heading("3. Each symbol becomes a bitmap, with one bit per basket")
    for symbol in bitmaps.lengths().argsort()[::-1][:_SAMPLES]:
        holders = set(bitmaps[symbol].tolist())
        print(f"    s{symbol:<3} {''.join('01'[basket in holders] for basket in range(60))}...")

    heading("4. The request is hashed, sealed and sent")
    print(f"SHA-256 {sent.request_digest}")
    print("HPKE (ML-KEM-768 + X25519) wraps the job key, and AES-256-GCM seals each batch.")
    print(f"Process {os.getpid()} sent {sent.bytes_sent:,} bytes over TLS 1.3 to {sent.address}.")

    heading(f"5. The provider, process {sent.process_id}, opens the request and mines it")
    rows = bitmaps.transposed(int(bitmaps.values.max()) + 1)
    print(f"What the provider saw: the thresholds, and {len(rows):,} baskets like these:")
    for basket in (rows.lengths() > 2).nonzero()[0][:_SAMPLES]:
        print(f"    {', '.join(f's{symbol}' for symbol in rows[basket])}")
    found = f"{counted(len(result.itemsets), 'itemset')} and {counted(len(result.rules), 'rule')}"
    print(f"It sealed {found} into {sent.bytes_received:,} bytes.")


def _compare_with_blind(baskets: veilmine.Baskets, with_symbols: veilmine.MiningResult) -> None:
    heading("Steps 2 to 6 again, blind: the default for a remote provider")
    blind = _mine(baskets, "blind")
    with showing_progress() as on_progress:
        audit = veilmine.audit(baskets, min_support=_SUPPORT, progress=on_progress)
    print("The provider multiplied encrypted bits. Beside ciphertext, it saw these padded sizes:")
    for level in blind.disclosure.rounds:
        print(f"    {level.shape}")
    print()
    results = (with_symbols, blind)
    sent = [result.disclosure for result in results]
    display.print_table(
        ("", "--privacy symbols", "--privacy blind"),
        (),
        [
            ("Baskets seen", f"{len(baskets):,}, as symbols", "none"),
            ("Thresholds, counts and rules seen", "all, as symbols", "none"),
            (
                "Products it could name, from similar sales",
                f"{audit.from_background.items} of {audit.items}",
                "nothing to match",
            ),
            ("Traffic", *(data_size(each.bytes_sent + each.bytes_received) for each in sent)),
            ("Rules found", *(str(len(result.rules)) for result in results)),
        ],
    )
    verdict = "identical" if list(blind.rules) == list(with_symbols.rules) else "different"
    print(f"\n{blind.checked} The two results are {verdict}.")
    print("Both providers ran on this machine, so nothing left it.")


def _hide_the_strongest(baskets: veilmine.Baskets, folder: Path) -> None:
    heading("7. The owner hides the strongest pairings before sharing the sales")
    # With a key of its own, so that the owner's later runs need not repeat these edits.
    with showing_progress() as on_progress, tempfile.TemporaryDirectory() as private_folder:
        report = veilmine.hide(
            baskets,
            top=_SECRETS,
            output=folder / "shared.csv",
            private_folder=private_folder,
            progress=on_progress,
        )
    hiding_summary.print_report(report)

    print()
    links = [set(outcome.sighting.products) for outcome in report.outcomes if outcome.sighting]
    attempts: dict[str, dict[str, Any]] = {
        "with no flag": {},
        "at 2 baskets and 1%": {"min_count": 2, "min_confidence": "1%"},
    }
    for how, thresholds in attempts.items():
        with showing_progress() as on_progress:
            result = veilmine.mine(folder / "shared.csv", progress=on_progress, **thresholds)
        findings = result.findings(len(result.rules) + 1)
        telling = [
            each
            for each in findings
            if each.evidence == "strong" and any(_crosses(each.rule, link) for link in links)
        ]
        print(
            f"A partner who mines shared.csv {how} gets {counted(len(result.rules), 'rule')}. "
            f"{len(telling) or 'None'} of them has strong evidence for a secret."
        )


def _crosses(rule: veilmine.Rule, link: set[str]) -> bool:
    """Whether a rule has one of the link's products on each side."""
    return not (link.isdisjoint(rule.antecedents) or link.isdisjoint(rule.consequents))


def heading(title: str) -> None:
    print(f"\n{title}\n{'-' * len(title)}", flush=True)
