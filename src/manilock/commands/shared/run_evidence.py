"""What a run's record establishes about one of its outputs."""

import posixpath

from manilock.model.paths import without_media_extension
from manilock.model.records import Claim, RunRecord, UsedPin
from manilock.project.project import Project


def find_doubt(project: Project, run: RunRecord, name: str, sha256: str | None) -> str:
    """Return why an output is not shown to hold the scores of one of the run's pins, or ""."""
    used = run.pins[name]
    if run.status != "succeeded":
        return "it did not succeed"
    if not run.verified:
        return "it is not verified"
    if doubt := find_reading_doubt(project, run, name, sha256):
        return doubt
    if used.transform and used.transform_use == "not applied":
        return f"the transform of pin '{name}' was not applied"
    return ""


def find_reading_doubt(project: Project, run: RunRecord, name: str, sha256: str | None) -> str:
    """Return why the run is not shown to have read this pin for that output, or ""."""
    used, stored = run.pins[name], run.scores_in(sha256)
    if name in stored:
        return stored[name].doubt
    if used.location == "assumed":
        return f"nothing shows that it read pin '{name}'"
    if stored:
        return f"its scores are those of pin '{next(iter(stored))}'"
    # The file could not be read when the run ended, so the run must have read the whole pin.
    if used.in_part:
        return f"it read only a part of pin '{name}', and its scores were unreadable when it ended"
    if used.transform and used.other_transforms:
        return f"it loaded clips of pin '{name}' through '{used.other_transforms[0]}'"
    for other, pin in run.corpora.items():
        is_other_data = pin.location == "handed" and pin.digest != used.digest
        if is_other_data and _share_names(project, used, pin):
            return f"it also read pin '{other}', which has other clips with the same names"
    return ""


def pin_for(run: RunRecord, claim: Claim) -> str | None:
    """Return the name of the run's pin that has the claim's version, preferring the claim's."""
    names = [name for name, pin in run.pins.items() if pin.version == claim.version]
    return claim.pin if claim.pin in names else next(iter(names), None)


def reproduces(project: Project, run: RunRecord, claim: Claim, sha256: str | None) -> bool:
    """Tell whether the run is shown to have made that score file from the claim's data."""
    name = pin_for(run, claim)
    return name is not None and run.wrote(sha256) and not find_doubt(project, run, name, sha256)


def _share_names(project: Project, a: UsedPin, b: UsedPin) -> bool:
    """Tell whether `b` has a clip with the name of one of `a`, but with other bytes."""

    def names_and_hashes(pin: UsedPin) -> set[tuple[str, str]]:
        clips = (manifest := project.manifest(pin)).clips_by_content
        paths, hashes = (
            clips.select(["id" if manifest.has_segments else "path", "sha256"]).to_pydict().values()
        )
        names = (without_media_extension(posixpath.basename(path)) for path in paths)
        return set(zip(names, hashes, strict=True))

    ours, theirs = names_and_hashes(a), names_and_hashes(b)
    return bool({name for name, _ in ours} & {name for name, _ in theirs - ours})
