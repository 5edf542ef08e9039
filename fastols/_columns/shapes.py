"""How the shapes of x, y and the weights line up along the fitted axis."""

from typing import NamedTuple

import numpy as np

Shape = tuple[int, ...]


class Layout(NamedTuple):
    """`shape` has the fitted axis first, then the others in order."""

    shape: Shape
    axis: int

    def dimensions(self, shape: Shape) -> list[int | None]:
        """For each dimension of `self.shape`, the dimension of an input that feeds it."""
        rank = len(self.shape)
        if len(shape) == 1 or (rank == 1 and shape):
            return [0, *[None] * (rank - 1)]
        order = [self.axis, *(d for d in range(rank) if d != self.axis)]
        return [d - (rank - len(shape)) if d >= rank - len(shape) else None for d in order]


def _listing(shapes: dict[str, Shape]) -> str:
    return ", ".join(
        f"{name} has {shape[0]} rows" if len(shape) == 1 else f"{name} has shape {shape}"
        for name, shape in shapes.items()
    )


def line_up(shapes: dict[str, Shape], axis: int | None) -> Layout:
    """A 1-D input lies along the axis; the others broadcast. Without an axis, all must be columns."""
    if axis is None:
        for name, shape in shapes.items():
            if not shape:
                raise ValueError(f"{name} must be a column of values, found a single value")
            if shape[1:] not in ((), (1,)):
                raise ValueError(
                    f"{name} has shape {shape}, but one fit takes it as one column. "
                    "For one fit per slice, say where the rows lie, as in axis=0"
                )
        if len({shape[0] for shape in shapes.values()}) > 1:
            raise ValueError(f"the lengths differ: {_listing(shapes)}")
        return Layout(next(iter(shapes.values()))[:1], 0)
    rank = max(map(len, shapes.values()))
    if not -rank <= axis < rank:
        raise ValueError(f"axis={axis} is out of range for {rank} dimension(s): {_listing(shapes)}")
    axis = int(axis) % rank
    lengths = {shape[0] for shape in shapes.values() if len(shape) == 1}
    placed = [(*shape, *[1] * (rank - axis - 1)) if len(shape) == 1 else shape for shape in shapes.values()]
    try:
        full = np.broadcast_shapes(*placed)
    except ValueError:
        full = None
    if full is None or lengths - {full[axis]}:
        raise ValueError(f"the shapes don't match along axis {axis}: {_listing(shapes)}")
    return Layout((full[axis], *full[:axis], *full[axis + 1 :]), axis)
