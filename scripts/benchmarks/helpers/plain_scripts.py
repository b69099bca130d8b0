"""What a programmer would write without Veilmine: plain_scripts.py mlxtend|pyfim FILE SUPPORT OUT

Both go from a file with one basket per line to a CSV file of the rules at 50% confidence.
"""

import csv
import math
import sys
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


if __name__ == "__main__":
    peer, path, support, output = sys.argv[1:]
    separator = "," if path.endswith(".csv") else None
    with Path(path).open() as file:
        baskets = [line.strip().split(separator) for line in file]
    {"mlxtend": with_mlxtend, "pyfim": with_pyfim}[peer](baskets, float(support), Path(output))
