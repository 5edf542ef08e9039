"""Pairwise merging, for results that arrive one by one: tables, robust sums, Dask's tasks.

Rounding errors grow with the longest chain of merges, which a balanced tree keeps to log n. Parts wait until `fan_in`
of them have the same depth, and then merge, as a counter carries:

    after 5 parts:  [abcd] [e]        after 6:  [abcd] [ef]        after 8:  [abcdefgh]

`_math.stacks.push` does the same inside kernels.
"""

from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

Part = TypeVar("Part")


class MergeTree(NamedTuple, Generic[Part]):
    """Immutable. `merge` is associative, and takes from two to `fan_in` parts, the earliest first."""

    fan_in: int = 2
    parts: tuple[Part, ...] = ()
    depths: tuple[int, ...] = ()

    def plus(self, part: Part, merge: Callable[..., Part]) -> "MergeTree[Part]":
        fan_in = self.fan_in
        parts = (*self.parts, part)
        depths = (*self.depths, 0)
        while len(parts) >= fan_in and depths[-fan_in] == depths[-1]:
            parts = (*parts[:-fan_in], merge(*parts[-fan_in:]))
            depths = (*depths[:-fan_in], depths[-1] + 1)
        return MergeTree(fan_in, parts, depths)

    def root(self, merge: Callable[..., Part]) -> Part:
        """The merge of all parts, of which there is at least one."""
        later: list[Part] = []
        for depth in sorted(set(self.depths)):
            batch = [part for part, own in zip(self.parts, self.depths) if own == depth] + later
            later = [merge(*batch)] if len(batch) > 1 else batch
        return later[0]


def merge_pairwise(parts: Iterable[Part], merge: Callable[..., Part], fan_in: int = 2) -> Part:
    tree: MergeTree[Part] = MergeTree(fan_in)
    for part in parts:
        tree = tree.plus(part, merge)
    return tree.root(merge)
