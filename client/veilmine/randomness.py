"""Random numbers that another party must not predict. All come from the system's generator."""

import secrets

import numpy as np
from numpy.typing import NDArray


def secret_words(count: int) -> NDArray[np.uint64]:
    return np.frombuffer(secrets.token_bytes(8 * count), dtype=np.uint64)


def secret_signs(count: int) -> NDArray[np.int8]:
    """Values of 1 and -1."""
    return np.frombuffer(secrets.token_bytes(count), dtype=np.int8) % 2 * 2 - 1


def secret_permutation(size: int) -> NDArray[np.int32]:
    # numpy's own generators can be predicted from their output.
    return np.argsort(secret_words(size)).astype(np.int32)
