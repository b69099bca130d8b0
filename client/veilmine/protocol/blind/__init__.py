"""Blind mining, in which the provider counts on ciphertext. docs/blind.md explains it.

`levels` runs Apriori with a round for each level, `operands` pads and shuffles the round's two
matrices of bits, and `product` encrypts them and checks the reply.
"""
