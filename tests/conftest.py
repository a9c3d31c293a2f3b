"""Tests match errors as the command line words them. test_python.py checks Python's wording."""

from riskwise.commands.keywords import AS_FLAGS

AS_FLAGS.set(True)
