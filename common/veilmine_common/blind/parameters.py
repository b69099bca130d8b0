"""The one CKKS parameter set, and its sizes. Neither party can choose another."""

DEGREE = 4096
SLOTS = DEGREE // 2
# 106 bits in all, the most that the current guideline allows for 128-bit security. Data lives under
# the first prime. The second serves key switching only: each bit that it has over the first halves
# a rotation's noise in the worst slot.
DATA_BITS = 49
KEY_SWITCHING_BITS = 57
# A smaller scale is noisier, and a larger overflows sooner. docs/blind.md bounds both.
SCALE = 13 * 2.0**16

# Noise grows with the root of the baskets in one sum, and the sum itself must not overflow.
SEGMENT_ROWS = 16_384

SEED_BYTES = 64
POLYNOMIAL_BYTES = DEGREE * DATA_BITS // 8
# A fresh ciphertext's second polynomial is pseudo-random, so its seed travels instead.
FRESH_BYTES = POLYNOMIAL_BYTES + SEED_BYTES
RESULT_BYTES = 2 * POLYNOMIAL_BYTES
KEY_BYTES = 2 * DEGREE * 8 + SEED_BYTES
