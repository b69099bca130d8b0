"""The search for equivalence classes that meet a guarantee and lose little information.

Start at `partition`, which runs it. `space` says what a class costs, and `constraints` whether it
is valid. `mondrian` and `bottom_up` make the first classes, and `annealing` improves them.

The kernels place people, not rows, so that all of a person's rows share a class. They take a class
as the people in `members[start:stop]`.
"""
