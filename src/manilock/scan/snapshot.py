"""From a source on this machine to a manifest, by passing one table of files through the stages.

A strict snapshot is what `pin` locks, and any doubt stops it with an error. A lenient one
describes whatever is there, for `diff`.
"""

from collections.abc import Sequence

from msgspec.structs import asdict

from manilock.containers.base import FileRef
from manilock.containers.folder import list_folder
from manilock.model.columns import release_memory
from manilock.model.location import StatCache
from manilock.model.manifest import CLIP, Manifest
from manilock.scan.confirmation import confirm_unchanged
from manilock.scan.file_table import MANY_FILES, FileTable, is_in
from manilock.scan.plan import Plan
from manilock.scan.protocols import load_protocols
from manilock.scan.recipe_checks import check_published_counts
from manilock.scan.stages.clip_ids import name_clips
from manilock.scan.stages.field_values import clean_fields
from manilock.scan.stages.file_list import list_files
from manilock.scan.stages.folder_labels import label_by_folders
from manilock.scan.stages.hashes import FileHasher, each_file_once, hash_and_decode, segment_notes
from manilock.scan.stages.manifest_columns import case_warnings, manifest_columns
from manilock.scan.stages.protocol_fields import apply_protocols
from manilock.scan.stages.repeats import resolve_repeats
from manilock.scan.stages.roles import assign_roles
from manilock.scan.stages.selection import keep_selected, select_files
from manilock.scan.stat_cache import build_stat_cache
from manilock.scan.summary import Summary
from manilock.scan.workers import Workers


class Snapshot(Summary, kw_only=True):
    """A source's manifest, with where its files are and what was learnt about it."""

    manifest: Manifest
    files: FileTable

    def clips(self, ids: Sequence[str] | None = None) -> dict[str, FileRef]:
        """Return where each clip's bytes are, by id: for all clips, or for these."""
        clips = self.files if ids is None else self.files.filter(is_in(self.files["id"], ids))
        clips = clips.filter(clips.has_role(CLIP))
        return dict(zip(clips.values("id"), clips.refs(), strict=True))


def first_stat_cache(files: FileTable, listing: str, prefix_map: tuple[str, str]) -> StatCache:
    """Return what `verify` would have saved, so that the first quick check reads nothing."""
    release_memory()
    # A shard's rows are checked through the shard's own hash.
    files = each_file_once(files.filter(files["row"].is_null()))
    hashes, signatures = files.values("sha256"), files.values("signature")
    return build_stat_cache(files.refs(), hashes, signatures, (), listing, prefix_map)


def take_snapshot(plan: Plan, workers: Workers) -> Snapshot:
    """Read a source by a plan."""
    summary, hasher = Summary(), FileHasher(plan, workers)
    workers.progress("Listing", 0, 0)
    if plan.known and len(plan.known) > MANY_FILES:
        workers.start()
    listing = list_folder(plan.root)
    if len(listing.keys) > MANY_FILES:
        workers.start()
    files = list_files(listing, plan, summary)
    del listing
    protocols = load_protocols(files, plan, summary)
    if plan.takes_every_file and not any(protocol.table.spans for protocol in protocols):
        hasher.start_early(files)  # The workers need not wait for the rows to be matched.
    files = name_clips(files, plan, summary)
    files = apply_protocols(files, protocols, plan, summary)
    del protocols  # They can be as large as the table.
    files = assign_roles(files, plan, summary)
    files = label_by_folders(files, plan, summary)
    files = clean_fields(files, plan, summary)
    files = select_files(files, plan, summary)
    check_published_counts(files, plan, summary)
    files = keep_selected(files, summary)
    files = hash_and_decode(files, hasher, plan)
    summary.notes += segment_notes(files)
    if not plan.lenient:
        summary.warnings += case_warnings(files)
        confirm_unchanged(each_file_once(files), summary.protocols, workers)
    if len(files) > MANY_FILES:
        workers.stop()
    files = resolve_repeats(files, plan)

    # The table gives up its other columns, so that each is freed as soon as it has been sorted.
    for_stat_cache = () if plan.lenient else ("sha256", "signature", "span")
    columns, files = manifest_columns(files), files.only("id", "role", *for_stat_cache)
    release_memory()
    manifest = Manifest.from_columns(columns)
    release_memory()
    return Snapshot(**asdict(summary), manifest=manifest, files=files)
