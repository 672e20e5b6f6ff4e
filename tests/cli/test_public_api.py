"""The names that `import manilock` offers."""

import inspect
import re
import subprocess
import sys
import typing

import pytest

import manilock
from manilock.cli.group import manilock as group

VERBS = [*group.commands, "load"]


def collect_types(annotation, types):
    """Add to `types` each of manilock's classes in an annotation, and those of their fields."""
    is_ours = isinstance(annotation, type) and annotation.__module__.startswith("manilock.")
    if is_ours and annotation not in types:
        types.add(annotation)
        for field, hint in typing.get_type_hints(annotation).items():
            if not field.startswith("_"):
                collect_types(hint, types)
    for argument in typing.get_args(annotation):
        collect_types(argument, types)
    for base in getattr(annotation, "__orig_bases__", ()):
        collect_types(base, types)
    return types


@pytest.mark.parametrize("name", VERBS)
def test_every_type_that_a_verb_returns_is_exported(name):
    verb = getattr(manilock, name)
    returned = verb.__annotations__["return"]
    if isinstance(returned, str):
        returned = eval(returned, verb.__globals__)
    exported = [getattr(manilock, name) for name in manilock.__all__]
    assert [cls for cls in collect_types(returned, set()) if cls not in exported] == []


def test_the_search_reaches_nested_types():
    assert {manilock.PinCheck, manilock.Problem} < collect_types(manilock.VerifyResult, set())
    assert manilock.Clip in collect_types(manilock.Clips, set())


def keywords(name):
    parameters = inspect.signature(getattr(manilock, name)).parameters.values()
    named = [parameter.name for parameter in parameters if parameter.kind != parameter.VAR_KEYWORD]
    if name == "run":
        return [*named, *manilock.RunOptions.__annotations__]
    if name == "claim":  # It takes the scoring keywords as **scoring.
        return [option.name for option in group.commands[name].params if option.name != "as_json"]
    assert len(named) == len(parameters), "list the keywords that this verb takes as **"
    return named


@pytest.mark.parametrize("name", VERBS)
def test_a_verbs_docstring_describes_each_keyword(name):
    section = inspect.getdoc(getattr(manilock, name)).partition("Args:\n")[2]
    section = re.split(r"\n(?=\S)", section)[0]
    # A keyword heads an entry of its own, or is quoted in the entry for **.
    heads = " ".join(re.findall(r"^    ([\w*, ]+):", section, re.MULTILINE))
    described = re.findall(r"\w+", heads) + re.findall(r"`(\w+)`", section.partition("**")[2])
    assert [keyword for keyword in keywords(name) if keyword not in described] == []


def test_importing_the_package_loads_none_of_its_modules():
    script = "import manilock, sys; print(*(m for m in sys.modules if m.startswith('manilock')))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "manilock\n"


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(manilock, "Workers")
    assert dir(manilock) == manilock.__all__
