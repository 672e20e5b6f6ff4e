"""Reading steps from presets, inline chains and TOML documents, and writing inline chains."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from manilock.errors import UsageError
from manilock.model.steps import STEPS, Mel, Resample, Step, rate_after
from manilock.model.transform import MAX_STEPS

PRESETS = {
    "aasist": "assume_rate:16000, crop:64600, repeat:64600",
    "arena": "mono, resample:16000:kaiser_best, crop:64600, repeat:64600",
    "speech-spoof-bench": "mono, resample:16000:polyphase",
}
_SPELLINGS = {"normalise": "normalize", "requantise": "requantize", "crop_centre": "crop_center"}
_EXAMPLE = "mono,resample:16000:soxr_hq,crop:64600"


def inline_steps(text: str) -> tuple[Step, ...]:
    """Read `STEP:VALUE:KEY=VALUE, ...`. A preset stands for its steps."""
    expanded = ",".join(PRESETS.get(part.strip(), part) for part in text.split(","))
    tables = [_inline_table(part) for part in expanded.split(",")]
    return _build_steps(tables, "The transform", strict=False)


def format_chain(steps: Sequence[Step]) -> str:
    """Write steps in the short form that `inline_steps` reads back.

    Defaults are left out, except for a step's first setting and a resampler's method.
    """
    return ", ".join(map(_format_step, steps))


def _format_step(step: Step) -> str:
    words = [step.name()]
    for position, field in enumerate(msgspec.structs.fields(step)):
        if not position or isinstance(step, Resample) or getattr(step, field.name) != field.default:
            value = step.setting_text(field.name)
            words.append(value if len(words) == position + 1 else f"{field.name}={value}")
    return ":".join(words)


def document_steps(document: dict[str, Any], origin: str) -> tuple[Step, ...]:
    """Read `steps`, written as in a lock, where defaults may be left out."""
    tables = document.get("steps")
    if set(document) != {"steps"} or not isinstance(tables, list):
        raise UsageError(
            f'{origin} must hold `steps` and nothing else, as in: steps = [{{ step = "mono" }}]'
        )
    return _build_steps(tables, origin, strict=True)


def _inline_table(text: str) -> dict[str, str]:
    name, *words = re.split(r"\s*:\s*", text.strip())
    fields = _step_type(name, "The transform").__struct_fields__
    table = {"step": name}
    for position, word in enumerate(words):
        key, has_key, value = word.rpartition("=")
        key = key.strip() if has_key else "".join(fields[position : position + 1])
        if not key or key in table:
            raise UsageError(
                f"'{word}' is one value too many in '{text.strip()}'. {_describe_settings(name)}"
            )
        table[key] = value.strip()
    return table


def _build_steps(tables: Sequence[object], origin: str, strict: bool) -> tuple[Step, ...]:
    if not 1 <= len(tables) <= MAX_STEPS:
        raise UsageError(f"{origin} has {len(tables):,} steps. Give from 1 to {MAX_STEPS}.")
    steps: list[Step] = []
    for number, table in enumerate(tables, 1):
        if not isinstance(table, dict) or "step" not in table:
            raise UsageError(f'{origin} does not name step {number}. Write {{ step = "mono" }}.')
        if steps and isinstance(steps[-1], Mel):
            raise UsageError(f"{origin} has a step after mel, which ends a chain. Put mel last.")
        kind = _step_type(str(table["step"]), origin)
        settings = _implied_defaults(kind, table, rate_after(steps)) | table | {"step": kind.name()}
        try:
            steps.append(msgspec.convert(settings, kind, strict=strict))
        except msgspec.ValidationError as error:
            raise UsageError(
                f"{origin} is not valid in step {number}: {str(error).replace('`$.', '`')}. "
                + _describe_settings(kind.name())
            ) from None
    return tuple(steps)


def _implied_defaults(kind: type[Step], table: dict[str, Any], rate: int | None) -> dict[str, Any]:
    """Return the defaults that follow from other settings."""
    if kind is not Mel:
        return {}
    n_fft = next(field.default for field in msgspec.structs.fields(Mel) if field.name == "n_fft")
    return {"win_length": table.get("n_fft", n_fft)} | ({"fmax": rate / 2} if rate else {})


def _step_type(name: str, origin: str) -> type[Step]:
    if kind := STEPS.get(_SPELLINGS.get(name, name)):
        return kind
    raise UsageError(
        f"{origin} has no step or preset '{name}'. Give a preset ({', '.join(PRESETS)}), a .toml "
        f"file, or a chain such as {_EXAMPLE}. The steps are: {', '.join(STEPS)}."
    )


def _describe_settings(name: str) -> str:
    settings = []
    for field in msgspec.structs.fields(_step_type(name, "")):
        choices = [arg for arg in getattr(field.type, "__args__", ()) if isinstance(arg, str)]
        settings.append(field.name + (f" ({', '.join(choices)})" if choices else ""))
    return f"{name} takes {', '.join(settings) or 'no settings'}."
