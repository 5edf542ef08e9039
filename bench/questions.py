"""Fixed effects, clusters, ANOVA and influence."""

import importlib.util

import numpy as np
import polars as pl
import scipy.special
import scipy.stats
import statsmodels.api as sm

import fastols

from .groups import table_of
from .table import OURS, line_data, slow, workload

X, Y = pl.col("x"), pl.col("y")


def _polars_same_key(frame):
    """With one key for both, the groups' moments give the scores, so one pass will do."""
    moments = frame.lazy().group_by("key").agg(n=pl.len(), cov=pl.cov(X, Y), var=X.var()).filter(pl.col("n") > 1)
    sums = moments.select("n", sxy=pl.col("cov") * (pl.col("n") - 1), sxx=pl.col("var") * (pl.col("n") - 1))
    n, sxy, sxx = sums.collect(engine="streaming").to_numpy().T
    slope = sxy.sum() / sxx.sum()
    factor = len(n) / (len(n) - 1) * (n.sum() - 1) / (n.sum() - 2)
    return slope, np.sqrt(factor * ((sxy - slope * sxx) ** 2).sum()) / sxx.sum()


def _polars_crossed(frame):
    """Rows less their groups' means, then the products summed by cluster. It leaves out the small-sample factor."""
    rows = frame.lazy().select("year", dx=X - X.mean().over("key"), dy=Y - Y.mean().over("key"))
    sums = rows.group_by("year").agg(sxy=(pl.col("dx") * pl.col("dy")).sum(), sxx=(pl.col("dx") ** 2).sum())
    sxy, sxx = sums.select("sxy", "sxx").collect(engine="streaming").to_numpy().T
    slope = sxy.sum() / sxx.sum()
    return slope, np.sqrt(((sxy - slope * sxx) ** 2).sum()) / sxx.sum()


def fixed_effects(rows, groups, cluster="key", kind="shuffled", n=8_000_000):
    frame = table_of(kind, min(groups, rows(n) // 10), rows(n))
    frame = frame.with_columns(year=np.random.default_rng(2).integers(0, 40, len(frame)))

    def ours():
        fit = fastols.fit("x", "y", data=frame, absorb="key", cluster=cluster)
        return fit.slope, fit.slope_stderr

    calls = {OURS: ours, "Polars by hand": lambda: (_polars_same_key if cluster == "key" else _polars_crossed)(frame)}
    np.testing.assert_allclose(ours(), calls["Polars by hand"](), rtol=1e-9 if cluster == "key" else 0.1)
    if importlib.util.find_spec("pyfixest") and kind == "shuffled":
        import pyfixest

        table = frame.to_pandas()

        def theirs():
            fit = pyfixest.feols("y ~ x | key", table, vcov={"CRV1": cluster}, copy_data=False, store_data=False)
            return fit.coef().item(), fit.se().item()

        calls["pyfixest"] = slow(theirs)
    return calls


def one_way(rows, levels, kind="shuffled", n=8_000_000):
    frame = table_of(kind, min(levels, rows(n) // 10), rows(n))

    def polars():
        moments = frame.lazy().group_by("key").agg(n=pl.len(), mean=Y.mean(), var=Y.var(ddof=0))
        n, mean, var = moments.drop("key").collect(engine="streaming").to_numpy().T
        between = n @ (mean - n @ mean / n.sum()) ** 2
        f = between / (len(n) - 1) / (n @ var / (n.sum() - len(n)))
        return f, scipy.special.fdtrc(len(n) - 1, n.sum() - len(n), f)

    def ours():
        test = fastols.anova("key", "y", data=frame)
        return test.f, test.pvalue

    calls = {OURS: ours, "Polars by hand": polars}
    if levels <= 10:
        keys, y = frame["key"].to_numpy(), frame["y"].to_numpy()
        calls["SciPy"] = lambda: tuple(scipy.stats.f_oneway(*(y[keys == level] for level in range(levels))))
    return calls


def influence(rows, n):
    x, y = line_data(rows(n))
    fit = fastols.fit(x, y)
    result = sm.OLS(y, sm.add_constant(x)).fit()

    def statsmodels():
        """Its own studentized residuals refit for each row, so these come from the standardized ones."""
        found = result.get_influence()
        standardized = found.resid_studentized_internal
        studentized = standardized * np.sqrt((result.df_resid - 1) / (result.df_resid - standardized**2))
        return (
            found.hat_matrix_diag,
            studentized,
            standardized**2 * found.hat_matrix_diag / (2 - 2 * found.hat_matrix_diag),
        )

    return {OURS: lambda: tuple(fit.influence(x, y)), "statsmodels": statsmodels}


workload("absorb and cluster, 8M rows, 100,000 keys", 7, fixed_effects, groups=100_000)
workload("absorb and cluster, 100,000 sorted keys", 7, fixed_effects, groups=100_000, kind="sorted")
workload("absorb and cluster, 2,000 keys", 2, fixed_effects, groups=2000)
workload("absorb 100,000 keys, cluster by 40 years", 2, fixed_effects, groups=100_000, cluster="year")
workload("absorb and cluster, 100,000 rows, 1,000 keys", 2, fixed_effects, groups=1000, n=100_000)
workload("absorb and cluster, 200 rows, 10 keys", 1, fixed_effects, groups=10, n=200)
workload("anova, 8M rows, 2,000 levels", 2.5, one_way, levels=2000)
workload("anova, 3 levels", 2, one_way, levels=3)
workload("anova, 6,000 string levels", 2, one_way, levels=6000, kind="text")
workload("anova, 100,000 rows, 5 levels", 2, one_way, levels=5, n=100_000)
workload("anova, 100 rows, 3 levels", 1, one_way, levels=3, n=100)
workload("influence, 1M rows", 2, influence, n=10**6)
workload("influence, 100 rows", 1, influence, n=100)
