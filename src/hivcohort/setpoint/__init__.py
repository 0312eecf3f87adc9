"""Viral set point: Methods A to D of Mei, Wang and Holte."""

from typing import TYPE_CHECKING

from hivcohort.lazy import exports

if TYPE_CHECKING:
    from hivcohort.setpoint.api import fit

__all__ = ["fit"]
__getattr__ = exports(__name__, fit="api")
