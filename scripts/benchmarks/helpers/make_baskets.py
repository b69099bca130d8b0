"""Print made-up baskets of 20 independent items, one of which is in every basket."""

import argparse

import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baskets", type=int)
    shape = (parser.parse_args().baskets, 20)
    bought = np.random.default_rng(1).random(shape) < np.geomspace(0.5, 0.02, 20)
    bought[:, 0] = True
    for basket in bought:
        print(*np.flatnonzero(basket))


if __name__ == "__main__":
    main()
