"""Whether a query defines the order of each group's rows. Sorting by the groups' keys alone does not."""

import json
import re
import sys
from collections.abc import Collection, Iterator
from typing import Any

# Steps of a Polars plan that give their rows in any order.
_SHUFFLES = re.compile(r"maintain_order: false|\.(unique|shuffle|sample|value_counts|mode)\(")
_JOIN = re.compile(r"(?!ASOF|END)[A-Z ]+ JOIN\b")
_COLUMN = re.compile(r'col\("(.*?)"\)')


def _steps_after_sorting(plan: str, keys: Collection[str]) -> Iterator[str]:
    """The lines of a plan, without those that feed a sort. A step's inputs are indented below it."""
    sort_depth = None
    for line in plan.splitlines():
        step = line.lstrip()
        depth = len(line) - len(step)
        if sort_depth is not None and depth > sort_depth:
            continue
        is_sort = step.startswith("SORT BY")
        sort_depth = depth if is_sort and not set(_COLUMN.findall(step)) <= set(keys) else None
        if not is_sort:
            yield step


def _ordered_joins(lazy: Any) -> int:
    """How many joins were told to keep an order. The text of a plan doesn't say."""
    traverser = lazy._ldf.visit()
    waiting = [traverser.get_node()]
    count = 0
    while waiting:
        traverser.set_node(waiting.pop())
        waiting += traverser.get_inputs()
        try:
            node = traverser.view_current_node()
        except NotImplementedError:  # Such as a step written in Python, which is no join.
            continue
        if type(node).__name__ == "Join":
            count += any(option in ("left", "right", "left_right", "right_left") for option in node.options[4:])
    return count


def lazy_frame_is_ordered(lazy: Any, keys: Collection[str]) -> bool:
    steps = list(_steps_after_sorting(lazy.explain(optimized=False), keys))
    if any(map(_SHUFFLES.search, steps)):
        return False
    joins = sum(bool(_JOIN.match(step)) for step in steps)
    return not joins or joins <= _ordered_joins(lazy)


def relation_is_ordered(relation: Any, keys: Collection[str]) -> bool:
    with sys.modules["duckdb"].connect() as database:
        (tree,) = database.execute("SELECT json_serialize_sql(?)", [relation.sql_query()]).fetchone()
    modifiers = [
        step for statement in json.loads(tree).get("statements", ()) for step in statement["node"]["modifiers"]
    ]
    terms = [order["expression"] for step in modifiers if step["type"] == "ORDER_MODIFIER" for order in step["orders"]]
    sorts_by_key = (
        term.get("column_names", [None])[-1] in keys or term.get("function_name") == "random" for term in terms
    )
    return not all(sorts_by_key)
