"""Warning of what a transform would do to a corpus, and describing how two transforms differ."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher

from manilock.model import steps as kinds
from manilock.model.steps import Step
from manilock.model.transform import Transform, computed_by
from manilock.text import pluralize

_MAX_WARNINGS = 8


def format_warnings(
    steps: Sequence[Step], formats: Mapping[tuple[int, int], int], unknown: int
) -> list[str]:
    """Return warnings about what the steps would do to clips of these formats.

    `formats` counts clips by rate and channels. `unknown` counts those that have neither.
    """
    counts: Counter[str] = Counter()
    for (rate, channels), clips in formats.items():
        counts.update(dict.fromkeys(_concerns(steps, rate, channels), clips))
    warnings = [f"For {pluralize(clips, 'clip')}, {text}." for text, clips in counts.most_common()]
    if len(warnings) > _MAX_WARNINGS:
        warnings[_MAX_WARNINGS:] = [f"There are {len(warnings) - _MAX_WARNINGS:,} more like these."]
    rates = sorted({rate for rate, _ in formats})
    if len(rates) > 1 and not kinds.rate_after(steps):
        warnings.append(
            f"Clips have rates from {rates[0]:,} to {rates[-1]:,} Hz, and the transform leaves "
            "them so. Add a resample step."
        )
    if unknown:
        warnings.append(
            f"The transform was not checked against {pluralize(unknown, 'clip')} "
            "with no known rate."
        )
    return warnings


def _concerns(steps: Sequence[Step], rate: int, channels: int) -> Iterator[str]:
    """Yield what may go wrong for a clip of this format as it passes through the steps."""
    band = rate / 2  # The highest frequency that the clip can hold.
    for step in steps:
        match step:
            case kinds.AssumeRate() if step.rate != rate:
                yield (
                    f"the loader ignores the rate: {rate:,} Hz is taken for {step.rate:,} Hz, so "
                    f"the model hears speech at {step.rate / rate:.2f} times its speed and pitch"
                )
                band, rate = band * step.rate / rate, step.rate
            case kinds.Resample():
                if step.rate > rate:
                    yield (
                        f"upsampling from {rate:,} to {step.rate:,} Hz adds nothing: there is no "
                        f"sound above {band:,.0f} Hz"
                    )
                band, rate = min(band, step.rate / 2), step.rate
            case kinds.Channel() if step.index >= channels:
                yield f"{step} will fail: channels count from 0, and the audio has {channels}"
                return
            case kinds.Mono() | kinds.Channel():
                channels = 1
            case kinds.Codec() if reason := step.unsupported_reason(rate, channels):
                yield f"{step} will fail: {reason}"
                return
            case kinds.Mel() if step.fmax > band:
                yield (
                    f"mel bands reach {step.fmax:,.0f} Hz, but there is no sound above "
                    f"{band:,.0f} Hz"
                )
    if channels > 1:
        yield f"the model gets {channels} channels, since no step mixes them down or picks one"


def step_differences(
    a: Transform | None, b: Transform | None, name_a: str = "A", name_b: str = "B"
) -> Iterator[str]:
    """Yield a sentence for each difference between two transforms, in steps or in output."""
    if not a or not b:
        if either := a or b:
            yield f"Only {name_a if a else name_b} has a transform: {either}"
    elif a.steps == b.steps:
        for in_a, in_b in zip(a.probes, b.probes, strict=True):
            if mismatch := in_a.mismatch(in_b):
                step = a.steps[in_a.step - 1]
                yield (
                    f"Step {in_a.step} ({step}) gives different output ({mismatch}): "
                    f"{name_a} has {computed_by(step, a.libraries)}; "
                    f"{name_b} has {computed_by(step, b.libraries)}"
                )
    else:
        yield from _chain_differences(a, b, name_a, name_b)


def _chain_differences(a: Transform, b: Transform, name_a: str, name_b: str) -> Iterator[str]:
    def describe(transform: Transform, index: int) -> str:
        step = transform.steps[index]
        plain = step.libraries == ("numpy",)
        return str(step) if plain else f"{step} ({computed_by(step, transform.libraries)})"

    matcher = SequenceMatcher(None, [s.name() for s in a.steps], [s.name() for s in b.steps])
    for tag, a_start, a_end, b_start, b_end in matcher.get_opcodes():
        in_a, in_b = range(a_start, a_end), range(b_start, b_end)
        if tag != "equal":
            yield from (f"Only {name_a} has step {i + 1}: {describe(a, i)}" for i in in_a)
            yield from (f"Only {name_b} has step {j + 1}: {describe(b, j)}" for j in in_b)
            continue
        for i, j in zip(in_a, in_b, strict=True):
            if a.steps[i] != b.steps[j]:
                effect = (
                    ". The output differs on test signals" if _probes_differ(a, i, b, j) else ""
                )
                yield (
                    f"Step {i + 1} differs: {name_a} has {describe(a, i)}; "
                    f"{name_b} has {describe(b, j)}{effect}"
                )


def _probes_differ(a: Transform, i: int, b: Transform, j: int) -> bool:
    """Return whether two steps, given by index, gave different output for the same signals."""
    in_a = next((probe for probe in a.probes if probe.step == i + 1), None)
    in_b = next((probe for probe in b.probes if probe.step == j + 1), None)
    same_signals = kinds.rate_after(a.steps[:i]) == kinds.rate_after(b.steps[:j])
    return bool(same_signals and in_a and in_b and in_a.mismatch(in_b))
