"""The price elasticity of each of 5,000 made-up products: the slope of log(units) on log(price), with pandas."""

import numpy as np
import pandas as pd

import fastols

PRODUCTS, WEEKS = 5000, 104


def made_up_sales() -> pd.DataFrame:
    """Weekly prices and sales. One product in a hundred never changes its price."""
    rng = np.random.default_rng(0)
    elasticity, list_price = rng.uniform(-2.5, -0.3, PRODUCTS), rng.uniform(2, 50, PRODUCTS).round(2)
    product = np.tile(np.arange(PRODUCTS), WEEKS)
    share = np.where(product % 100 == 0, 1, rng.choice([1, 1, 0.9, 0.8, 0.7], len(product)))
    units = 200 * share ** elasticity[product] * rng.lognormal(0, 0.15, len(product))
    names = np.array([f"P{number:04}" for number in range(PRODUCTS)])
    return pd.DataFrame({"sku": names[product], "price": list_price[product] * share, "units": units.round()})


sales = made_up_sales()
sales["log_price"], sales["log_units"] = np.log(sales["price"]), np.log(sales["units"])

fit = fastols.fit("log_price", "log_units", data=sales, by="sku")
print(fit.summary())

# Demand is inelastic where the whole interval lies above -1: there a higher price raises revenue.
table = fit.to_frame(["slope", "r2"]).rename(columns={"slope": "elasticity"})
table["lower"], table["upper"] = fit.conf_int(0.95).slope
inelastic = table[table["lower"] > -1]
print(f"\n{len(inelastic):,} products are inelastic. The least sensitive:")
print(inelastic.nlargest(5, "elasticity").round(2).to_string(index=False))

product = fit.group("P0042")
price = 0.75 * sales.loc[sales["sku"] == "P0042", "price"].max()
low, high = np.exp(product.interval(np.log(price), kind="prediction"))
print(f"\nAt {price:.2f}, P0042 should sell {low:.0f} to {high:.0f} units in 19 weeks out of 20.")

sales["surprise"] = np.exp(fit.residuals("log_price", "log_units", data=sales))
print("\nThe weeks that most outsold their price:")
print(sales.nlargest(3, "surprise")[["sku", "price", "units", "surprise"]].round(2).to_string(index=False))
