"""The one CKKS parameter set, and its sizes. Neither party can choose another."""

DEGREE = 4096
SLOTS = DEGREE // 2
# 109 bits in all, which is SEAL's 128-bit level. Data lives under the first prime. The second
# serves key switching only, and is the larger so that a rotation adds little noise.
DATA_BITS = 50
KEY_SWITCHING_BITS = 59
SCALE = 2.0**20

# Noise grows with the root of the baskets in one sum, and the sum itself must not overflow.
SEGMENT_ROWS = 16_384
# A count's noise has a standard deviation of at most 0.043.
ROUNDING_TOLERANCE = 0.4

SEED_BYTES = 64
POLYNOMIAL_BYTES = DEGREE * DATA_BITS // 8
# A fresh ciphertext's second polynomial is pseudo-random, so its seed travels instead.
FRESH_BYTES = POLYNOMIAL_BYTES + SEED_BYTES
RESULT_BYTES = 2 * POLYNOMIAL_BYTES
KEY_BYTES = 2 * DEGREE * 8 + SEED_BYTES
