"""Gaps in predictors: chained equations for a fit, and an imputer for when the model is used."""
