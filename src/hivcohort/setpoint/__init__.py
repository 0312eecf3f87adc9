"""Viral set point: Methods A to D of Mei, Wang and Holte."""

from typing import TYPE_CHECKING

from hivcohort.lazy import exports

if TYPE_CHECKING:
    from hivcohort.setpoint.api import fit, people

__all__ = ["fit", "people"]
__getattr__ = exports(__name__, fit="api", people="api")
