"""Files that sit beside the package in a clone, and inside it in a wheel."""

from pathlib import Path

PACKAGE = Path(__file__).parent


def shipped(name: str) -> Path:
    return (PACKAGE if (PACKAGE / "workflow").is_dir() else PACKAGE.parents[1]) / name
