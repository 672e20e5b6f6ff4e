"""The versions of a run's Python and of its audio libraries."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from importlib import metadata

_LIBRARIES = (
    *("audioread", "av", "datasets", "jax", "librosa", "numpy", "onnxruntime", "resampy", "scipy"),
    *("soundfile", "soxr", "tensorflow", "torch", "torchaudio", "torchcodec", "transformers"),
)
_PYTHON = re.compile(r"(?i)python[0-9.]*(\.exe)?")
# The working folder is taken off the path first, so that a json.py of the user's is not run.
_PROBE = (
    "import sys; sys.path[:] = filter(None, sys.path); import json; "
    "print(json.dumps([sys.version.split()[0], sys.path]))"
)
_TIMEOUT_SECONDS = 60


def program_versions(program: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the versions for the Python that `program` is or is run by, or none if it is not."""
    python = program if _PYTHON.fullmatch(os.path.basename(program)) else _interpreter(program)
    executable = python and shutil.which(python, path=environment.get("PATH"))
    answer = _read_output([executable, "-c", _PROBE], environment) if executable else None
    try:
        version, path = json.loads((answer or b"").splitlines()[-1])
    except (ValueError, TypeError, IndexError):
        return {}
    return library_versions(version, path)


def library_versions(python: str, path: list[str]) -> dict[str, str]:
    """Return the versions of Python and of the libraries on `path`, without importing them."""
    installed = {
        name: next(iter(metadata.distributions(name=name, path=path)), None) for name in _LIBRARIES
    }
    return {"python": python} | {
        name: str(package.version) for name, package in installed.items() if package
    }


def _interpreter(program: str) -> str | None:
    """Return the Python that a script's `#!` line names."""
    try:
        with open(program, "rb") as stream:
            first = os.fsdecode(stream.readline(512))
    except OSError:
        return None
    words = first[2:].split() if first.startswith("#!") else []
    return next((word for word in words if _PYTHON.fullmatch(os.path.basename(word))), None)


def _read_output(command: list[str], environment: Mapping[str, str] | None = None) -> bytes | None:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            env=environment,
            timeout=_TIMEOUT_SECONDS,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
