"""anjana and pycanon on Adult, for benchmark_tables.py. Runs in their own environment.

table_peers.py anjana FOLDER OUT [T]
table_peers.py pycanon FILE
"""

import json
import sys

import pandas as pd

SENSITIVE = "salary-class"


def anjana(folder: str, output: str, t: str | None = None) -> None:
    from anjana.anonymity import k_anonymity, t_closeness

    table = pd.read_csv(f"{folder}/adult.csv", sep=";")
    quasi = [title for title in table if title != SENSITIVE]
    hierarchies = {
        title: dict(pd.read_csv(f"{folder}/adult_hierarchy_{title}.csv", sep=";", header=None))
        for title in quasi
    }
    if t:
        result = t_closeness(table, [], quasi, SENSITIVE, 10, float(t), 5, hierarchies)
    else:
        result = k_anonymity(table, [], quasi, 10, 5, hierarchies)
    result[list(table)].to_csv(output, index=False)


def pycanon(path: str) -> None:
    from pycanon import anonymity

    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    quasi = [title for title in table if title != SENSITIVE]
    figures = (
        int(anonymity.k_anonymity(table, quasi)),
        int(anonymity.l_diversity(table, quasi, [SENSITIVE])),
        float(anonymity.t_closeness(table, quasi, [SENSITIVE])),
    )
    print(json.dumps(figures))


if __name__ == "__main__":
    {"anjana": anjana, "pycanon": pycanon}[sys.argv[1]](*sys.argv[2:])
