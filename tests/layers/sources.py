"""Finds the project's C++ files."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LAYERS = ("core", "storage", "net", "engine", "broker", "library", "bench", "cli")


def read_sources(*folders):
    """Maps the path of each C++ file in `folders` to its text."""
    return {
        path.relative_to(ROOT).as_posix(): path.read_text()
        for folder in folders
        for path in sorted((ROOT / folder).rglob("*"))
        if path.suffix in {".h", ".cc"}
    }
