"""The demo's story. Every figure in it comes from the run that it describes."""

import os
from pathlib import Path

import veilmine
from veilmine.cli import display
from veilmine.cli.progress import showing_progress
from veilmine.phrasing import counted
from veilmine.sample_shop import write_sample_shop
from veilmine_common.bitmaps import encode_bitmaps

_SUPPORT, _CONFIDENCE = "1%", "50%"
_SAMPLES = 3


def walk_through(folder: Path) -> None:
    write_sample_shop(folder / "orders.csv")
    baskets = veilmine.read_baskets(folder / "orders.csv")
    _step(1, "The owner reads a corner deli's sales")
    print(f"orders.csv holds {len(baskets):,} baskets of {len(baskets.items)} products, such as:")
    for basket in [basket for basket in baskets if len(basket) > 2][:_SAMPLES]:
        print(f"    {', '.join(basket)}")

    result = _mine(baskets)
    result.save(folder / "rules.csv")
    print(
        f"A support of {_SUPPORT} is {result.min_count} baskets; the confidence is {_CONFIDENCE}."
    )
    _show_exchange(result)

    _step(6, "The owner opens the result, checks it and maps the symbols back")
    print(f"The most confident of the {len(result.rules)} rules:\n")
    display.print_rules(result.rules[:6])

    _step(7, "The owner hides a rule before sharing the sales")
    suggestion = veilmine.suggest(result)
    suggestion.save(folder / "secrets.txt")
    print(f"Suggested as sensitive: {', '.join(suggestion.items)}.")
    secret = max(result.rules.between_single_items(), key=lambda rule: rule.confidence)
    print(f"The owner keeps one rule to themselves: {secret}.\n")
    with showing_progress() as on_progress:
        report = veilmine.hide(
            baskets,
            [secret],
            folder / "shared.csv",
            min_support=_SUPPORT,
            min_confidence=_CONFIDENCE,
            progress=on_progress,
        )
    display.print_hiding_report(report)

    found = [str(rule) for rule in _mine(veilmine.read_baskets(folder / "shared.csv")).rules]
    verdict = "among them" if str(secret) in found else "not among them"
    print(f"\nA partner who mines shared.csv gets {len(found)} rules. {secret} is {verdict}.")


def _mine(baskets: veilmine.Baskets) -> veilmine.MiningResult:
    with showing_progress() as on_progress:
        return veilmine.mine(
            baskets, min_support=_SUPPORT, min_confidence=_CONFIDENCE, progress=on_progress
        )


def _show_exchange(result: veilmine.MiningResult) -> None:
    sent = result.disclosure
    bitmaps = sent.baskets_of_symbol
    _step(2, "Products become random symbols, and the baskets are shuffled")
    print(f"{len(bitmaps)} products are frequent. Names, receipts, dates and prices stay here.")

    _step(3, "Each symbol becomes a bitmap, with one bit per basket")
    for symbol in bitmaps.lengths().argsort()[::-1][:_SAMPLES]:
        holders = set(bitmaps[symbol].tolist())
        print(f"    s{symbol:<3} {''.join('01'[basket in holders] for basket in range(60))}...")
    size = sum(piece.ByteSize() for piece in encode_bitmaps(bitmaps))
    print(f"{len(bitmaps.values):,} purchases take {size:,} bytes.")

    _step(4, "The request is hashed, sealed and sent")
    print(f"SHA-256 {sent.request_digest}")
    print("HPKE (ML-KEM-768 + X25519) wraps the job key, and AES-256-GCM seals each batch.")
    print(f"Process {os.getpid()} sent {sent.bytes_sent:,} bytes over TLS 1.3 to {sent.address}.")

    _step(5, f"The provider, process {sent.process_id}, opens the request and mines it")
    print(f"What the provider saw: the thresholds, and {sent.baskets:,} baskets like these:")
    rows = bitmaps.transposed(sent.baskets)
    for basket in (rows.lengths() > 2).nonzero()[0][:_SAMPLES]:
        print(f"    {', '.join(f's{symbol}' for symbol in rows[basket])}")
    found = f"{counted(len(result.itemsets), 'itemset')} and {counted(len(result.rules), 'rule')}"
    print(f"It sealed {found} into {sent.bytes_received:,} bytes.")
    print("It saw no name, but it saw every count: a provider with similar sales data can")
    print("guess most names. This one ran on your machine, so nothing left it.")


def _step(number: int, title: str) -> None:
    heading = f"{number}. {title}"
    print(f"\n{heading}\n{'-' * len(heading)}", flush=True)
