"""Hashes of what a job depends on, so that Snakemake reruns it when that changes."""

import hashlib
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

from hivcohort.errors import InputError

SOURCE = Path(__file__).parents[2]
IMPORT = re.compile(r"^\s*from (hivcohort[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
SIBLING = re.compile(r"\"(\w+\.R)\"")
LIBRARIES = ("numpy", "scipy", "pandas")


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def checksum(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def code(*modules: str) -> str:
    """Of these modules, all that they import from this package, and the libraries' versions."""
    return fingerprint([checksum(path) for path in sources(*modules)], _library_versions())


def templates() -> str:
    paths = sorted(
        path for kind in ("html", "css") for path in SOURCE.glob(f"hivcohort/**/*.{kind}")
    )
    return fingerprint([checksum(path) for path in paths])


@cache
def r_packages() -> str:
    """Of the environment's own R packages, without the cost of starting R."""
    installed = Path(sys.prefix, "conda-meta").glob("r-*.json")
    return fingerprint(sorted(path.name for path in installed))


def sources(*modules: str) -> list[Path]:
    found: set[Path] = set()
    waiting = [path for module in modules if (path := _file(module))]
    while waiting:
        path = waiting.pop()
        if path not in found:
            found.add(path)
            waiting += _needs(path)
    return sorted(found)


@cache
def _needs(path: Path) -> list[Path]:
    if path.suffix != ".py":
        return []
    text = path.read_text(encoding="utf-8")
    return [*_imported(text), *(path.with_name(name) for name in SIBLING.findall(text))]


def _imported(text: str) -> Iterator[Path]:
    for module, names in IMPORT.findall(text):
        for name in re.findall(r"\w+", names):
            if path := _file(f"{module}.{name}") or _file(module):
                yield path


@cache
def _file(module: str) -> Path | None:
    stem = SOURCE.joinpath(*module.split("."))
    return next(
        (path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None
    )


@cache
def _library_versions() -> list[str]:
    return [sys.version, *(version(name) for name in LIBRARIES)]
