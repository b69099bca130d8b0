"""The provider's half of a blind round: a matrix product on ciphertext, over all cores."""
