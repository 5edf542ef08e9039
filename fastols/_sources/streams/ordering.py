"""Whether a query defines the order of each group's rows. Sorting by the groups' keys alone does not."""

import json
import re
import sys
from collections.abc import Collection, Iterator
from typing import Any

# Steps of a Polars plan that give their rows in any order.
_SHUFFLES = re.compile(
    r"maintain_order: false|^SORT BY(?!.*maintain_order: true)|\.(unique|shuffle|sample|value_counts|mode)\("
)
_JOIN = re.compile(r"(?!ASOF|END)[A-Z ]+ JOIN\b")
_COLUMN = re.compile(r'col\("(.*?)"\)')


def _steps_after_sorting(plan: str, keys: Collection[str]) -> Iterator[str]:
    """The lines of a plan, without a sort by more than the keys and all that feeds it, which is indented below it."""
    sort_depth = None
    for line in plan.splitlines():
        step = line.lstrip()
        depth = len(line) - len(step)
        if sort_depth is not None and depth > sort_depth:
            continue
        gives_order = step.startswith("SORT BY") and not set(_COLUMN.findall(step)) <= set(keys)
        sort_depth = depth if gives_order else None
        if not gives_order:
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


def _sorted_column(term: dict[str, Any], columns: list[str]) -> str | None:
    """The column that a term of ORDER BY stands for, by name or by number, if it is no expression."""
    constant = term.get("literal", {}).get("text") or term.get("value", {}).get("value")  # DuckDB 2, or 1.
    number = str(term.get("index", constant))
    if number.isdecimal() and 0 < int(number) <= len(columns):
        return columns[int(number) - 1]
    return term.get("column_names", [None])[-1]


def relation_is_ordered(relation: Any, keys: Collection[str]) -> bool:
    with sys.modules["duckdb"].connect() as database:
        (tree,) = database.execute("SELECT json_serialize_sql(?)", [relation.sql_query()]).fetchone()
    modifiers = [
        step for statement in json.loads(tree).get("statements", ()) for step in statement["node"]["modifiers"]
    ]
    terms = [order["expression"] for step in modifiers if step["type"] == "ORDER_MODIFIER" for order in step["orders"]]
    columns = [_sorted_column(term, relation.columns) for term in terms if term.get("function_name") != "random"]
    key_names = {key.lower() for key in keys}  # SQL's names have no case.
    return any(column is None or column.lower() not in key_names for column in columns)
