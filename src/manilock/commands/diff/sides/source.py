"""A folder, archive, shard or address as a side of a diff, with the protocol that is its own."""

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
from manilock.containers.parquet import ANY_COLUMN
from manilock.errors import InputError, UsageError
from manilock.model.manifest import CLIP, UNLISTED, Manifest
from manilock.model.rules import NEWEST_READING, Options, Rules
from manilock.scan.plan import Plan
from manilock.scan.snapshot import take_snapshot
from manilock.scan.workers import Workers
from manilock.sources.registry import is_remote, resolve_origin
from manilock.tables.checksums import BAG_DECLARATION, BAG_PAYLOAD


class ReadOptions(msgspec.Struct, frozen=True, kw_only=True):
    """What the user said of how to read the sides."""

    protocols: Sequence[str] = ()
    rules: Rules | None = None
    columns: tuple[str, ...] = ()
    bonafide: str | None = None


def open_source(
    text: str, like: OpenRendition | None, given: ReadOptions, workers: Workers
) -> OpenRendition:
    """Read a source by the rules of the pin that it is compared with, or by the given ones."""
    if not is_remote(text) and not os.path.exists(absolute(text)):
        raise UsageError(
            f"'{text}' is neither a pin nor a path. `manilock show` lists the pins; check the "
            "spelling, or that the disk is mounted."
        )
    pin, origin = like.pin if like else None, resolve_origin(text)
    options = Options(reading=NEWEST_READING, audio_column=ANY_COLUMN)
    plan = Plan(root="", options=options, lenient=True, known=like.manifest if like else None)
    if like and pin:
        own = pin.source == origin.address
        plan = replace(
            plan,
            rules=pin.rules if own else replace(pin.rules, include=()),
            options=pin.options if own else replace(pin.options, include=()),
            selection=pin.selection,
            left_out=set(like.left_out()),
        )
    options = replace(plan.options, bytes_only=True)
    plan = replace(plan, rules=given.rules or plan.rules, options=options)
    root = origin.download(origin.resolve(), Scope(plan.rules, plan.options), workers.progress).root
    # A pin of a whole bag is compared with the whole bag.
    bag = root if is_bag(root) and not (like and _holds_bag(like.manifest)) else None
    plan = replace(plan, root=os.path.join(bag, BAG_PAYLOAD) if bag else root)
    if given.protocols:
        protocols, outside = resolve_protocols(tuple(given.protocols), plan.root)
        protocols = tuple(replace(rule, columns=given.columns) for rule in protocols)
        plan = replace(plan, options=replace(options, protocols=protocols), outside=outside)
        opened = _open_labelled(text, plan, given.bonafide, workers)
        opened.has_given_protocol = True
    elif like and pin:
        opened = _open_like(text, plan, like, given.bonafide, workers)
    else:
        opened = open_plan(text, plan, workers)
    if not len(opened.manifest):
        raise InputError(f"{text} holds no files. Check the path, and that its disk is mounted.")
    opened.known_fields = opened.fields
    if pin:
        fixed = [field for field in pin.options.set if field in opened.known_fields]
        opened.borrowed = [*opened.borrowed, *fixed]
    if not opened.complete and not (like and like.location and like.location.no_protocol):
        opened.unchecked.append(
            f"The protocol of {text} was not found, so its fields were not compared. Give it with "
            "--protocol FILE."
        )
    if bag:
        opened.neighbours = [] if given.protocols else [bag]
        opened.unchecked += [
            f"{fault} Get the bag again, or name its data folder."
            for fault in bag_problems(bag, text, opened.manifest)
        ]
    return opened


def _holds_bag(manifest: Manifest) -> bool:
    return BAG_DECLARATION in manifest.values("path")


def _open_like(
    name: str, plan: Plan, like: OpenRendition, bonafide: str | None, workers: Workers
) -> OpenRendition:
    """Read a source with its own copy of each outside protocol, or else with the pin's."""
    linked = like.linked
    if like.root and os.path.realpath(like.root) == os.path.realpath(plan.root):
        return _open_labelled(name, replace(plan, outside=linked), bonafide, workers)
    wanted = {*linked, *(rule.path for rule in plan.options.protocols if rule.outside)}
    places = {
        protocol: os.path.normpath(os.path.join(plan.root, os.path.relpath(file, like.root)))
        for protocol, file in linked.items()
    }
    own = {
        protocol: file
        for protocol in wanted
        for file in (places.get(protocol, ""), os.path.join(plan.root, protocol))
        if os.path.isfile(file) and file != linked.get(protocol)
    }
    plan = replace(plan, outside=linked | own)
    opened = _open_labelled(name, plan, bonafide, workers)
    lent = wanted - own.keys()
    if (corrected := _with_own_protocols(plan, lent, opened, like)) != plan:
        plan, opened = corrected, _open_labelled(name, corrected, bonafide, workers)
    table = opened.manifest.table
    if lent.intersection(table["path"].filter(table["outside"]).to_pylist()):
        opened.borrowed = opened.fields
    if (opened.borrowed or not opened.complete) and not is_remote(name):
        nearby = (plan.root, *places.values())
        opened.neighbours = sorted({os.path.dirname(path) for path in nearby})
    return opened


def _with_own_protocols(
    plan: Plan, lent: Collection[str], opened: OpenRendition, like: OpenRendition
) -> Plan:
    """Take back the pin's protocols where the listing has shown that the source has its own."""
    shards = set(opened.manifest.shards.values())
    has_other_shards = not shards <= set(like.manifest.shards.values())
    inside = opened.sidecars(inside=True)
    rules = []
    for rule in plan.options.protocols:
        namesakes = [path for path in inside.values() if path.rpartition("/")[2] == rule.path]
        if not (rule.outside and rule.path in lent):
            rules.append(rule)
        elif len(namesakes) == 1:
            is_equal = opened.protocols and opened.protocols <= inside.keys()
            rules.append(rule if is_equal else replace(rule, path=namesakes[0], outside=False))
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
    snapshot = take_snapshot(plan, workers)
    opened = OpenRendition(name=name, manifest=snapshot.manifest, audio=cache(snapshot.clips))
    opened.root, opened.complete = plan.root, snapshot.complete
    opened.protocols = {sha256 for _, _, sha256 in snapshot.protocols}
    opened.absent = snapshot.absent
    if not snapshot.complete:
        opened.known_fields = ()
        if plan.known:
            opened.manifest = _unlisted_like(snapshot.manifest, plan.known)
    return opened


def _unlisted_like(manifest: Manifest, known: Manifest) -> Manifest:
    """Without its protocol, a source would take the files that the pin left unlisted for clips."""
    unlisted = known.table["path"].filter(known.has_role(UNLISTED))
    table = manifest.table
    hit = pc.and_(manifest.has_role(CLIP), pc.is_in(table["path"], unlisted))
    for name, value in (("role", UNLISTED), ("id", None)):
        column = pc.if_else(hit, value, table[name])
        table = table.set_column(table.column_names.index(name), name, column)
    return Manifest(table)
