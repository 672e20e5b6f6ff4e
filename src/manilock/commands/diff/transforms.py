"""Compare the transforms of two renditions, and find the clips that are equal after them."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from manilock.commands.shared.rendition import OpenRendition
from manilock.commands.shared.transform import transform_differences
from manilock.errors import InputError, SourceError
from manilock.results.diff import Diff, Finding
from manilock.scan.workers import Workers
from manilock.text import pluralize

# The audio code is imported where it is used, since it is slow to load and many diffs need none.
if TYPE_CHECKING:
    from manilock.scan.clip_audio import PinnedClip
    from manilock.transforms.equality import Chains

IdPair = tuple[str, str]
_SAME_AFTER_TRANSFORM = "the same after the transform"


def transform_chains(a: OpenRendition, b: OpenRendition) -> "Chains | None":
    """Return each side's transform, if any has one. A side that has none uses the other's."""
    chains = [side.pin.transform.steps for side in (a, b) if side.pin and side.pin.transform]
    return (chains[0], chains[-1]) if chains else None


def compare_transforms(
    result: Diff,
    a: OpenRendition,
    b: OpenRendition,
    known: Mapping[IdPair, bool],
    workers: Workers | None,
) -> Diff:
    """Add the transform steps that differ, and mark the clips that are equal after the steps.

    `known` has the answer for the pairs that were decoded already.
    """
    steps = transform_differences(a.pin.transform, b.pin.transform) if a.pin and b.pin else ()
    # Equal samples stay equal under one chain, with no need to run it.
    already_equal = (None, "identical", "repacked")
    pairs = [(c.a, c.b) for c in result.clips if c.a and c.b and c.audio not in already_equal]
    equal_pairs = {pair for pair in pairs if known.get(pair)}
    if workers:
        equal_pairs |= pairs_equal_after_transform(a, b, set(pairs) - known.keys(), workers)
    clips = tuple(
        replace(
            clip,
            same_after_transform=True,
            detail="; ".join(filter(None, [clip.detail, _SAME_AFTER_TRANSFORM])),
        )
        if (clip.a, clip.b) in equal_pairs
        else clip
        for clip in result.clips
    )
    verb = "is" if len(equal_pairs) == 1 else "are"
    text = f"Of those, {pluralize(len(equal_pairs), 'clip')} {verb} {_SAME_AFTER_TRANSFORM}"
    finding = Finding(kind="same-after-transform", clips=len(equal_pairs), text=text)
    return replace(
        result,
        transform=steps,
        clips=clips,
        findings=(*result.findings, finding) if equal_pairs else result.findings,
    )


def pairs_equal_after_transform(
    a: OpenRendition, b: OpenRendition, pairs: Iterable[IdPair], workers: Workers
) -> set[IdPair]:
    """Return the pairs of ids whose audio is available, unchanged, and equal once transformed."""
    if not (chains := transform_chains(a, b)) or not (pairs := list(pairs)):
        return set()
    from manilock.scan.clip_audio import pinned_clips, run_in_batches

    clips_a, clips_b = (pinned_clips(side.manifest, side.audio()) for side in (a, b))
    available = [(clips_a[x], clips_b[y]) for x, y in pairs if x in clips_a and y in clips_b]
    work, refs = partial(_equal_pairs, chains), [x.ref for x, _ in available]
    results = run_in_batches(work, available, refs, workers, "Transforming")
    return {(x.id, y.id) for (x, y), same in zip(available, results, strict=True) if same}


def _equal_pairs(chains: "Chains", pairs: "list[tuple[PinnedClip, PinnedClip]]") -> list[bool]:
    from manilock.scan.clip_audio import load_clip
    from manilock.transforms.equality import are_equal_after

    results = []
    for a, b in pairs:
        try:
            results.append(are_equal_after(chains, load_clip(a, ()), load_clip(b, ())))
        except (InputError, SourceError):  # It has changed, or does not decode.
            results.append(False)
    return results
