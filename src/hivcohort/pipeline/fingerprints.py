"""Hashes of what a job depends on, so that Snakemake reruns it when that changes."""

import hashlib
import re
import sys
from collections.abc import Container, Iterator
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from hivcohort.errors import InputError
from hivcohort.r import bridge
from hivcohort.schema import Keys

SOURCE = Path(__file__).parents[2]
IMPORT = re.compile(r"^\s*from (hivcohort[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
SIBLING = re.compile(r"\"(\w+\.R)\"")
PROSE = re.compile(r'^ *(?:"""(?s:.*?)"""$|#.*)', re.MULTILINE)
TASKS = re.compile(r"def tasks\(.*\n(?: {8}.*\n|\n)*")
LIBRARIES = ("numpy", "scipy", "pandas")
# These import every analysis, but reach a job only through its settings, which are hashed.
PLANNERS = (SOURCE / "hivcohort/config.py", SOURCE / "hivcohort/pipeline/plan.py")


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def keys(settings: Keys, among: Container[str] | None = None) -> str:
    """Of their values, and of which were given: a key that is left out may inherit another's."""
    names = {name for name in type(settings).model_fields if among is None or name in among}
    dumps = [settings.model_dump_json(include=names, exclude_unset=flag) for flag in (False, True)]
    return fingerprint(dumps)


@cache
def checksum(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


@cache
def code(*modules: str, engine: str = "python") -> str:
    """Of these modules, all that they import from this package, and the libraries' versions."""
    paths = [path for path in sources(*modules) if engine == "r" or not _serves_r(path)]
    versions = _library_versions(), r_packages() if engine == "r" else None
    return fingerprint([checksum(path) for path in paths], versions)


def _serves_r(path: Path) -> bool:
    return path.suffix == ".R" or path.parent == SOURCE / "hivcohort/r"


@cache
def mentioned(module: str) -> frozenset[str]:
    """Every word in the code behind `module`. A setting that is not among them cannot reach it.

    Declaring a setting is no use of it, and nor is choosing the tasks by it.
    """
    words: set[str] = set()
    for path in sources(module):
        text = PROSE.sub("", path.read_text(encoding="utf-8"))
        if path.name == "settings.py":
            text = " ".join(re.findall(r"\.\w+|\"\w+\"", TASKS.sub("", text)))
        words.update(re.findall(r"\w+", text))
    return frozenset(words)


def templates() -> str:
    paths = sorted(
        path for kind in ("html", "css") for path in SOURCE.glob(f"hivcohort/**/*.{kind}")
    )
    return fingerprint([checksum(path) for path in paths])


@cache
def r_packages() -> str:
    """Says how to get R if it is missing. Only an R outside the environment must be started."""
    if not find_spec("rpy2"):
        raise InputError(f"The R engine needs rpy2, which is not installed. {bridge.HOW_TO_GET_R}")
    installed = sorted(path.name for path in Path(sys.prefix, "conda-meta").glob("r-*.json"))
    return fingerprint(installed or bridge.versions())


def sources(*modules: str) -> list[Path]:
    found: set[Path] = set()
    waiting = [path for module in modules if (path := _file(module))]
    while waiting:
        path = waiting.pop()
        if path not in found and path not in PLANNERS:
            found.add(path)
            waiting += _needs(path)
    return sorted(found)


@cache
def _needs(path: Path) -> list[Path]:
    if path.suffix != ".py":
        return []
    text = path.read_text(encoding="utf-8")
    started = [path.with_name("worker.py")] if path == Path(bridge.__file__) else []
    return [
        *_imported(text),
        *started,
        *filter(Path.is_file, map(path.with_name, SIBLING.findall(text))),
    ]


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
