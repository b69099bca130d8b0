"""What a programmer would write without Veilmine, with mlxtend or with pyfim.

Both go from a file with one basket per line to a CSV file of the rules at 50% confidence.
"""

import argparse
import csv
import math
from pathlib import Path


def with_mlxtend(baskets, support, output):
    import pandas as pd
    from mlxtend.frequent_patterns import association_rules, fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

    encoder = TransactionEncoder()
    table = pd.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
    itemsets = fpgrowth(table, min_support=support, use_colnames=True)
    association_rules(itemsets, metric="confidence", min_threshold=0.5).to_csv(output, index=False)


def with_pyfim(baskets, support, output):
    import fim

    count = math.ceil(support * len(baskets))
    rules = fim.arules(baskets, supp=-count, conf=50, zmin=2, report="ascl", mode="o")
    with output.open("w", newline="") as file:
        csv.writer(file).writerows((" ".join(left), right, *rest) for right, left, *rest in rules)


def main():
    peers = {"mlxtend": with_mlxtend, "pyfim": with_pyfim}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("file", type=Path)
    parser.add_argument("support", type=float)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    separator = "," if options.file.suffix == ".csv" else None
    with options.file.open() as file:
        baskets = [line.strip().split(separator) for line in file]
    peers[options.peer](baskets, options.support, options.output)


if __name__ == "__main__":
    main()
