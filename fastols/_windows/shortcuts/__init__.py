"""Kernels for the commonest moving fits: the slope and the intercept of unweighted rows, from a few plain sums.

A shortcut goes first, and answers each batch for which it can show that the sums meet the windows' bound. It leaves
the others `pending` for the general kernel. Data that it cannot answer tends to go on for a while, so after a failure
it skips the rest of a *round* of batches. Threads share whole rounds, so the bits don't depend on them.
"""
