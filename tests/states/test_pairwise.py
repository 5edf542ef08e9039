"""The tree of merges keeps the order of its parts, and stays shallow."""

import pytest

from fastols._states.pairwise import merge_pairwise


@pytest.mark.parametrize("fan_in", [2, 3, 8])
def test_order_and_depth(fan_in):
    def merge(*parts):
        assert 2 <= len(parts) <= fan_in
        return [item for items, _ in parts for item in items], 1 + max(depth for _, depth in parts)

    for count in range(1, 80):
        items, depth = merge_pairwise([([i], 0) for i in range(count)], merge, fan_in)
        assert items == list(range(count))
        assert fan_in ** (depth - 1) < count
