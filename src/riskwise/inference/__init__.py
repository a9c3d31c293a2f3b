"""Estimates, sampling designs, intervals and pooling, on plain arrays."""
