"""Moving fits of several predictors. Strips, pivots and outputs are those of one predictor; only the maths differs."""
