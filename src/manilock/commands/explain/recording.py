"""`explain --record`: recording an explanation against the conflict between its two results."""

from manilock.commands.claim.api import conflicts
from manilock.commands.claim.conflicts import disagree
from manilock.commands.claim.explanations import ClaimTest, record_explanation
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import UsageError
from manilock.model.records import record_path
from manilock.model.scores import ScoreFile
from manilock.project.project import Project
from manilock.project.recipes import find_recipe
from manilock.project.records import Records
from manilock.results.explain import Explanation


def record_against_conflict(result: Explanation, side: OpenRendition, project: Project) -> str:
    """Record the headline against the claims that state the two results. Return the file."""
    second = result.claimed.value if result.claimed else result.eer_b
    if not _is_explained(result) or result.eer_a is None or second is None:
        raise UsageError(
            f"Nothing was recorded, since this does not explain a gap in EER: {result.headline} If "
            'you know the reason, record it with: manilock conflicts --explain A B --reason "TEXT"'
        )
    file_b = None if result.claimed else result.files[1]
    sides = dict([_claims_of(result.eer_a, result.files[0]), _claims_of(second, file_b)])
    if len(sides) < 2:
        raise UsageError("Nothing was recorded, since both sides are the same score file.")
    recipe = find_recipe(side.recipe.name) if side.recipe else None
    corpus = side.name if side.name in project.lock().pins else recipe.name if recipe else None
    groups = conflicts(corpus, project=project.root).conflicts
    record = record_explanation(Records(project), groups, sides, result.headline, result.files)
    return record_path(record.id)


def _is_explained(result: Explanation) -> bool:
    """Tell whether more was found than that the scores differ, or that a subset might fit."""
    if claimed := result.claimed:
        return any(figure.matches and figure.kind == "rule" for figure in claimed.tried)
    if result.verdict in ("undecided", None):
        return False
    is_located = result.verdict in ("same", "coverage", "rescaled", "misaligned") or result.where
    return bool(is_located or result.setup or result.chain)


def _claims_of(eer: float | str, file: ScoreFile | None) -> tuple[str, ClaimTest]:
    """Return a name for one result, and a test for the claims that state it."""
    figure = eer if isinstance(eer, str) else f"{eer:.6f}"
    hashes = [file.sha256] if file else []
    return (
        f"{figure} ({file.name if file else 'claimed'})",
        lambda claim: (
            claim.metric == "eer"
            and not disagree(claim.value, figure)
            and [scores.sha256 for scores in claim.scores] in ([], hashes)
        ),
    )
