"""Prepared calls of `fit`: a reduction, any second pass, and the fields that nearly every caller reads."""

from typing import Any

import numpy as np
from numpy import ndarray

from .._columns.options import Options
from .._columns.reading import CHUNK
from .._compile.decorators import bound
from .._math import finish
from .._math.state import FIELDS
from .._reduce.plain import PLAIN_METADATA, fit_plain
from .._reduce.several.plain import fit_plain_matrix
from .._results import evaluate
from .._results.fit import Fit
from .._robust import scores
from .._robust.covariance import ALWAYS_ALLOWED_LAGS, Robust, with_score_sums
from .._robust.hac_sums import ROWS, SUMS
from .._robust.scores_along import score_along
from .._states.metadata import Metadata
from .._states.model import CLASSICAL, Model
from .cache import Prepared
from .reducers import Groups, Series, prepare_reducer
from .signatures import Arrays

_new = object.__new__
_HEADLINE = np.array([finish.SLOPE, finish.INTERCEPT, finish.R2])


def fit_arrays(x: Any, y: Any, weights: Any, metadata: Metadata | None = None) -> Fit | None:
    """One fit of NumPy arrays with the default options, in one kernel call. It needs no preparing.

    None leaves the call, and any error, to the other steps. Without `metadata`, the arrays have no names.
    """
    answer: Any = fit_plain(x, y, weights)
    if not answer and weights is None and type(x) is ndarray and x.ndim == 2 and (found := fit_plain_matrix(x, y)):
        answer = found[:2]
        metadata = metadata or found[2]
    if not answer or answer[0][0]:
        return None
    # Building a Model would take longer than the fit, so `Fit._model` does that if it is ever asked.
    result = _new(Fit)
    known = result.__dict__
    (_, known["slope"], known["intercept"], known["r2"]), state = answer
    known["_plain"] = state, metadata or PLAIN_METADATA[weights is not None]
    return result


class _Fitter:
    def __init__(self, reducer: Series | Groups, model: Model) -> None:
        self._reducer = reducer
        self._settings = model[1:]
        self._intercept = model.options.intercept
        self._propagate = model.options.nan_policy == "propagate"
        self._unit = model.unit
        fits = evaluate.Fits(np.zeros((0, FIELDS)), CLASSICAL, True, True)
        self._write = bound(evaluate.write_statistics, 0, 0, fits, 1.0, _HEADLINE, np.empty((0, 0))).func

    def __call__(self, arrays: Arrays, index: object = None) -> Fit | None:
        table = self._reducer(arrays)
        if table is None:
            return None
        states = table.states
        fit = Fit(Model(table, *self._settings))
        known = fit.__dict__
        if states.ndim == 1:
            headline = evaluate.read_headline(states[None], self._intercept, self._propagate, self._unit)
            status, known["slope"], known["intercept"], known["r2"] = headline
            return fit if status == finish.OK else None  # The general path says why there is no answer.
        values = np.empty((len(_HEADLINE), len(states)))
        fits = evaluate.Fits(states, CLASSICAL, self._intercept, self._propagate)
        self._write(0, len(states), fits, self._unit, _HEADLINE, values)
        values.setflags(write=False)
        known["slope"], known["intercept"], known["r2"] = values[0], values[1], values[2]
        return fit


class _RobustFitter(_Fitter):
    """For one line. Its second pass reads the columns that the first was just pointed at."""

    def __init__(self, reducer: Series, model: Model, robust: Robust) -> None:
        super().__init__(reducer, model._replace(covariances=CLASSICAL, cov_type="classical", overrides={}))
        self._robust = robust
        self._line = np.empty((1, scores.LINE))
        self._sums = np.zeros((1, 1, SUMS))
        scoring = scores.Scoring(reducer.described.words, self._line, robust.method)
        segments = scores.Segments(reducer.bounds, 0, np.zeros((1, 1), np.int64))
        self._work = scores.workspace(robust.lags)
        self._score = bound(score_along, 0, 1, scoring, segments, self._work, self._sums)

    def __call__(self, arrays: Arrays, index: object = None) -> Fit | None:
        fit = super().__call__(arrays) if len(arrays[1]) <= CHUNK else None
        if fit is None:
            return None
        model = fit._model
        scores.write_lines(model.table.states[None], self._intercept, self._propagate, self._line)
        self._sums.fill(0.0)
        self._work.fill(0.0)
        self._score()
        fit.__dict__["_model"] = with_score_sums(model, self._sums[0, :, :ROWS].T, self._robust)
        return fit


def prepare_fit(axis: Any, model: Model, robust: Robust | None, arrays: Arrays) -> Prepared | None:
    """For calls like the one that gave `model`, if they are of a kind that can be prepared."""
    metadata = model.table.metadata
    x, y, weights, _ = arrays
    is_one_line = x is not None and not model.shape and model.options == Options() and robust is None
    if is_one_line and fit_arrays(x, y, weights, metadata):
        return lambda arrays, _: fit_arrays(arrays[0], arrays[1], arrays[2], metadata)
    reducer = None if model.options.nan_policy == "raise" else prepare_reducer(axis, model.table, arrays)
    if reducer is None:
        return None
    if robust is None:
        return _Fitter(reducer, model)
    needs_checks = robust.lags > ALWAYS_ALLOWED_LAGS or (robust.lags and metadata.x_kind == "dates")
    if model.shape or needs_checks or not isinstance(reducer, Series):
        return None
    return _RobustFitter(reducer, model, robust)
