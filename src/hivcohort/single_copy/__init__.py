"""Single-copy assays: the four methods of their paper, and a fifth without their bias."""

from typing import TYPE_CHECKING

from hivcohort.lazy import exports

if TYPE_CHECKING:
    from hivcohort.single_copy.api import fit

__all__ = ["fit"]
__getattr__ = exports(__name__, fit="api")
