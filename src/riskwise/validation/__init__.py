"""Judging models: the study of their risks, the resampling of recipes, and the verdict."""
