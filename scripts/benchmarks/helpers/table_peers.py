"""anjana and pycanon on Adult. The benchmark of tables runs this in their own environment."""

import argparse
import json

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


def main() -> None:
    peers = {"anjana": anjana, "pycanon": pycanon}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("arguments", nargs="+", help="anjana: FOLDER OUT [T]; pycanon: FILE")
    options = parser.parse_args()
    peers[options.peer](*options.arguments)


if __name__ == "__main__":
    main()
