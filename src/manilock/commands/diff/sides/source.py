"""Open a folder, archive, shard or address as one side of a diff, and find its protocol."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache

import msgspec
import pyarrow.compute as pc
from msgspec.structs import replace

from manilock.commands.shared.arguments import absolute, resolve_protocols
from manilock.commands.shared.rendition import OpenRendition
from manilock.containers.bagit import bag_problems, is_bag
from manilock.containers.contents import Scope
from manilock.containers.shard_rows import ANY_COLUMN
from manilock.errors import InputError, UsageError
from manilock.model.manifest import CLIP, UNLISTED, Manifest
from manilock.model.recipe import Recipe
from manilock.model.rules import NEWEST_READING, Options
from manilock.scan.plan import Plan
from manilock.scan.snapshot import take_snapshot
from manilock.scan.workers import Workers
from manilock.sources.registry import is_remote, resolve_origin
from manilock.tables.checksums import BAG_DECLARATION, BAG_PAYLOAD


class ReadOptions(msgspec.Struct, frozen=True, kw_only=True):
    """The user's options for reading the two sides."""

    protocols: Sequence[str] = ()
    recipe: Recipe | None = None
    columns: tuple[str, ...] = ()
    bonafide: str | None = None


def open_source(
    source: str, reference: OpenRendition | None, read_options: ReadOptions, workers: Workers
) -> OpenRendition:
    """Read a source by the user's rules, or else by those of the other side, `reference`."""
    if not is_remote(source) and not os.path.exists(absolute(source)):
        raise UsageError(
            f"'{source}' is neither a pin nor a path. `manilock show` lists the pins; check the "
            "spelling, or that the disk is mounted."
        )
    pin, origin = reference.pin if reference else None, resolve_origin(source)
    options = Options(reading=NEWEST_READING, audio_column=ANY_COLUMN)
    plan = Plan(
        root="", options=options, lenient=True, known=reference.manifest if reference else None
    )
    if reference and pin:
        is_pin_source = pin.source == origin.address
        plan = replace(
            plan,
            rules=pin.rules if is_pin_source else replace(pin.rules, include=()),
            options=pin.options if is_pin_source else replace(pin.options, include=()),
            selection=pin.selection,
            left_out=set(reference.left_out()),
        )
    options = replace(plan.options, bytes_only=True)
    rules = read_options.recipe.rules if read_options.recipe else plan.rules
    plan = replace(plan, rules=rules, options=options)
    wanted = Scope(plan.rules, plan.options).is_needed
    root = origin.download(origin.resolve(), wanted, workers.progress).root
    # A pin of a whole bag is compared with the whole bag.
    bag = (
        root
        if is_bag(root) and not (reference and _includes_bag_files(reference.manifest))
        else None
    )
    plan = replace(plan, root=os.path.join(bag, BAG_PAYLOAD) if bag else root)
    if read_options.protocols:
        protocols, outside = resolve_protocols(tuple(read_options.protocols), plan.root, rules)
        protocols = tuple(replace(rule, columns=read_options.columns) for rule in protocols)
        plan = replace(plan, options=replace(options, protocols=protocols), outside=outside)
        opened = _open_labelled(source, plan, read_options.bonafide, workers)
        opened.has_given_protocol = True
    elif reference and pin:
        opened = _open_with_pin_protocols(source, plan, reference, read_options.bonafide, workers)
    else:
        opened = open_plan(source, plan, workers)
    if not len(opened.manifest):
        raise InputError(f"{source} holds no files. Check the path, and that its disk is mounted.")
    opened.known_fields = opened.fields
    if pin:
        fixed = [field for field in pin.options.set if field in opened.known_fields]
        opened.borrowed = [*opened.borrowed, *fixed]
    if not opened.complete and not (
        reference and reference.location and reference.location.no_protocol
    ):
        opened.unchecked.append(
            f"The protocol of {source} was not found, so its fields were not compared. Give it "
            "with --protocol FILE."
        )
    if bag:
        opened.neighbours = [] if read_options.protocols else [bag]
        opened.unchecked += [
            f"{problem} Get the bag again, or name its data folder."
            for problem in bag_problems(bag, source, opened.manifest)
        ]
    return opened


def _includes_bag_files(manifest: Manifest) -> bool:
    return BAG_DECLARATION in manifest.values("path")


def _open_with_pin_protocols(
    name: str, plan: Plan, reference: OpenRendition, bonafide: str | None, workers: Workers
) -> OpenRendition:
    """Read a source with its own copy of each outside protocol, or else with the pin's copy."""
    linked = reference.linked
    if reference.root and os.path.realpath(reference.root) == os.path.realpath(plan.root):
        return _open_labelled(name, replace(plan, outside=linked), bonafide, workers)
    needed = {*linked, *(rule.path for rule in plan.options.protocols if rule.outside)}
    expected_paths = {
        protocol: os.path.normpath(os.path.join(plan.root, os.path.relpath(file, reference.root)))
        for protocol, file in linked.items()
    }
    own_copies = {
        protocol: file
        for protocol in needed
        for file in (expected_paths.get(protocol, ""), os.path.join(plan.root, protocol))
        if os.path.isfile(file) and file != linked.get(protocol)
    }
    plan = replace(plan, outside=linked | own_copies)
    opened = _open_labelled(name, plan, bonafide, workers)
    borrowed = needed - own_copies.keys()
    if (corrected := _with_own_protocols(plan, borrowed, opened, reference)) != plan:
        plan, opened = corrected, _open_labelled(name, corrected, bonafide, workers)
    table = opened.manifest.table
    if borrowed.intersection(table["path"].filter(table["outside"]).to_pylist()):
        opened.borrowed = opened.fields
    if (opened.borrowed or not opened.complete) and not is_remote(name):
        nearby = (plan.root, *expected_paths.values())
        opened.neighbours = sorted({os.path.dirname(path) for path in nearby})
    return opened


def _with_own_protocols(
    plan: Plan, borrowed: Collection[str], opened: OpenRendition, reference: OpenRendition
) -> Plan:
    """Drop or replace each borrowed protocol where the source turns out to have its own."""
    shards = set(opened.manifest.shards.values())
    has_other_shards = not shards <= set(reference.manifest.shards.values())
    inside = opened.sidecars(inside=True)
    rules = []
    for rule in plan.options.protocols:
        same_name = [path for path in inside.values() if path.rpartition("/")[2] == rule.file_name]
        if not (rule.outside and rule.path in borrowed):
            rules.append(rule)
        elif len(same_name) == 1:
            is_equal = opened.protocols and opened.protocols <= inside.keys()
            rules.append(rule if is_equal else replace(rule, path=same_name[0], outside=False))
        elif not has_other_shards:
            rules.append(rule)
    return replace(plan, options=replace(plan.options, protocols=tuple(rules)))


def _open_labelled(name: str, plan: Plan, bonafide: str | None, workers: Workers) -> OpenRendition:
    # A selection by label needs the classes early, but this side may spell them out already.
    if plan.selection.where:
        options = replace(plan.options, bonafide=bonafide or plan.options.bonafide)
        with suppress(UsageError):
            return open_plan(name, replace(plan, options=options), workers)
    return open_plan(name, replace(plan, options=replace(plan.options, bonafide="")), workers)


def open_plan(name: str, plan: Plan, workers: Workers) -> OpenRendition:
    """Scan the files that `plan` describes, and return them as a rendition called `name`."""
    snapshot = take_snapshot(plan, workers)
    opened = OpenRendition(name=name, manifest=snapshot.manifest, audio=cache(snapshot.clips))
    opened.audio_of = snapshot.clips
    opened.root, opened.complete = plan.root, snapshot.complete
    opened.protocols = {sha256 for _, _, sha256 in snapshot.protocols}
    opened.absent = snapshot.absent
    if not snapshot.complete:
        opened.known_fields = ()
        if plan.known:
            opened.manifest = _mark_unlisted(snapshot.manifest, plan.known)
    return opened


def _mark_unlisted(manifest: Manifest, known: Manifest) -> Manifest:
    """Mark the files that the pin has as unlisted, which would be clips without a protocol."""
    unlisted = known.table["path"].filter(known.has_role(UNLISTED))
    table = manifest.table
    is_unlisted = pc.and_(manifest.has_role(CLIP), pc.is_in(table["path"], unlisted))
    for name, value in (("role", UNLISTED), ("id", None)):
        column = pc.if_else(is_unlisted, value, table[name])
        table = table.set_column(table.column_names.index(name), name, column)
    return Manifest(table)
