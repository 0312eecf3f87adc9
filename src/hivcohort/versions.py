"""The versions of everything that a result depends on."""

import platform
from importlib.metadata import version

from hivcohort import __version__, r

LIBRARIES = ("numpy", "scipy", "pandas", "matplotlib", "snakemake")


def software(*, with_r: bool) -> dict[str, str]:
    versions = {"hivcohort": __version__, "Python": platform.python_version()}
    versions |= {name: version(name) for name in LIBRARIES}
    return versions | r.versions() | {"rpy2": version("rpy2")} if with_r else versions
