"""Absolute risk from relative risks and population rates."""

from typing import TYPE_CHECKING, Unpack

from riskwise.api.command import command
from riskwise.options.registry import RegistryOptions

if TYPE_CHECKING:
    from riskwise.commands.registry import Registry


@command
def registry(**options: Unpack[RegistryOptions]) -> "Registry":
    """Build an absolute-risk model from relative risks and a population's rates."""
    from riskwise.commands.registry import run

    return run(options)
