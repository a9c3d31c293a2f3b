"""Likelihoods and estimating equations on plain arrays, and the methods that solve them."""
