"""The signature of one line through xarray's columns.

Only that result is free of coordinates, which would differ from call to call. Scalar ones would stay with it.
"""

from typing import Any

from .._columns.libraries import library_of
from .signatures import PlainCall, of_arrays


def _of_variables(x: Any, y: Any, names: tuple[Any, Any]) -> PlainCall | None:
    if x.ndim != 1 or x.dims != y.dims:
        return None
    units = str(x.attrs.get("units", ())), str(y.attrs.get("units", ()))
    return of_arrays((x.data, y.data, None, None), ("xarray", x.dims, *names, *units), None)


def _of_dataset(x: str, y: str, dataset: Any) -> PlainCall | None:
    variables = dataset.variables
    if x not in variables or y not in variables or not all(variable.ndim for variable in variables.values()):
        return None
    return _of_variables(variables[x], variables[y], (x, y))


def _of_data_arrays(x: Any, y: Any) -> PlainCall | None:
    if not all(column.ndim == 1 and tuple(column.coords) in ((), column.dims) for column in (x, y)):
        return None
    if x.coords and y.coords and not x.coords.variables[x.dims[0]].equals(y.coords.variables[y.dims[0]]):
        return None
    return _of_variables(x.variable, y.variable, (repr(x.name), repr(y.name)))


def xarray_call(x: Any, y: Any, data: Any) -> PlainCall | None:
    """None unless both columns lie along one dimension, in small NumPy arrays."""
    if data is None:
        are_arrays = library_of(y) == "xarray" and type(x) is type(y) and type(y).__name__ == "DataArray"
        return _of_data_arrays(x, y) if are_arrays else None
    is_dataset = library_of(data) == "xarray" and type(data).__name__ == "Dataset"
    return _of_dataset(x, y, data) if is_dataset and type(x) is type(y) is str else None
