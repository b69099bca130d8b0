"""Print made-up baskets of 20 independent items, one of them in every basket: make_baskets.py N"""

import sys

import numpy as np

if __name__ == "__main__":
    bought = np.random.default_rng(1).random((int(sys.argv[1]), 20)) < np.geomspace(0.5, 0.02, 20)
    bought[:, 0] = True
    for basket in bought:
        print(*np.flatnonzero(basket))
