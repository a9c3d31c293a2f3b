import inspect

import pytest

import riskwise
from riskwise import results
from riskwise.cli.main import COMMANDS

FUNCTIONS = [f for name in riskwise.__all__ if inspect.isfunction(f := getattr(riskwise, name))]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_what_a_public_function_returns_can_be_imported(function):
    returned = inspect.signature(function).return_annotation
    assert set(returned.split(" | ")) <= set(results.__all__)


def test_every_public_function_but_load_is_a_command():
    assert set(FUNCTIONS) - set(COMMANDS) == {riskwise.load}
