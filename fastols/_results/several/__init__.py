"""Reading fits of several predictors."""
