"""What a run's record establishes about one of its outputs."""

import posixpath

from manilock.model.paths import without_media_extension
from manilock.model.records import Claim, RunRecord, UsedPin
from manilock.project.project import Project


def find_doubt(project: Project, run: RunRecord, name: str, sha256: str | None) -> str:
    """Say why an output is not shown to hold the scores of one of the run's pins, if it is not."""
    used = run.pins[name]
    if run.status != "succeeded":
        return "it did not succeed"
    if not run.verified:
        return "it is not verified"
    if doubt := find_reading_doubt(project, run, name, sha256):
        return doubt
    if used.transform and used.transform_use == "not applied":
        return f"the transform of {name} was not applied"
    return ""


def find_reading_doubt(project: Project, run: RunRecord, name: str, sha256: str | None) -> str:
    """Say why the run is not shown to have read this pin for that output, if it is not."""
    used, kept = run.pins[name], run.scores_in(sha256)
    if name in kept:
        return kept[name].doubt
    if used.location == "assumed":
        return f"nothing shows that it read {name}"
    if kept:
        return f"its scores are those of {next(iter(kept))}"
    # The file could not be read when the run ended, so only the whole pin can vouch for it.
    if used.in_part:
        return f"it read only a part of {name}, and its scores could not be read when it ended"
    for other, pin in run.corpora.items():
        rival = pin.location == "handed" and pin.digest != used.digest
        if rival and _share_names(project, used, pin):
            return f"it also read {other}, which has other clips of the same names"
    return ""


def pin_for(run: RunRecord, claim: Claim) -> str | None:
    """Return the run's pin that has the claim's version, by the claim's own name if it can."""
    names = [name for name, pin in run.pins.items() if pin.version == claim.version]
    return claim.pin if claim.pin in names else next(iter(names), None)


def reproduces(project: Project, run: RunRecord, claim: Claim, sha256: str | None) -> bool:
    """Tell whether the run is shown to have made that score file from the claim's data."""
    name = pin_for(run, claim)
    return name is not None and run.wrote(sha256) and not find_doubt(project, run, name, sha256)


def _share_names(project: Project, a: UsedPin, b: UsedPin) -> bool:
    def named(pin: UsedPin) -> set[tuple[str, str]]:
        paths, hashes = project.manifest(pin).clips.select(["path", "sha256"]).to_pydict().values()
        names = (without_media_extension(posixpath.basename(path)) for path in paths)
        return set(zip(names, hashes, strict=True))

    ours, theirs = named(a), named(b)
    return bool({name for name, _ in ours} & {name for name, _ in theirs - ours})
