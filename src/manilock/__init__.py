"""manilock: the lock file for speech corpora.

The public names are listed in `__init__.pyi`. Each is imported when it is first used, so that a
command loads only what it needs.
"""

import os
from functools import cache
from importlib import import_module


@cache
def _public_names() -> dict[str, str]:
    """Return the module that defines each public name, as the stub lists them."""
    import ast

    source = __spec__.loader.get_data(os.path.join(os.path.dirname(__file__), "__init__.pyi"))
    imports = (node for node in ast.parse(source).body if isinstance(node, ast.ImportFrom))
    return {alias.name: node.module for node in imports for alias in node.names}


def __getattr__(name: str) -> object:
    if name == "__all__":
        return sorted(_public_names())
    if module := _public_names().get(name):
        return getattr(import_module(module), name)
    raise AttributeError(f"module 'manilock' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(_public_names())
