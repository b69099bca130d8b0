"""The native miner, compiled with numba. Importing any module here loads numba.

The provider mines with it. The client uses it to verify results and to hide rules. Start at
`native`, which finds the itemsets, and `rules`, which derives the rules from them. Then read:

1. `database` and `tree`: the input and the output of every algorithm.
2. `projection`, `eclat` and `hybrid`: the default algorithm. `closed` finds closed itemsets.
3. `parallel` and `vectors`: threads and SIMD.
4. `kernel`, `compiler` and `kernel_cache`: making kernels, compiling them, and keeping them.
"""
