"""Finding and reading the protocols of a source."""

import hashlib
import os
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from manilock.containers.base import FileRef
from manilock.containers.contents import Contents, read_bytes
from manilock.containers.folder import single_file
from manilock.errors import InputError, SourceError
from manilock.model.paths import glob_pattern, media_type
from manilock.model.rules import Options, ProtocolRule, Rules
from manilock.model.selection import Selection, excludes
from manilock.scan.catalogue import LoadedProtocol
from manilock.scan.path_parser import PathParser
from manilock.tables.protocol import read_protocol
from manilock.tables.text_table import MAX_BYTES
from manilock.text import truncated_list


class Protocols:
    """The user's protocols and the recipe's, read once and hashed as read."""

    def __init__(
        self,
        contents: Contents,
        rules: Rules,
        options: Options,
        selection: Selection,
        outside: Mapping[str, str],
        offline: bool,
    ) -> None:
        self.listed: list[LoadedProtocol] = []
        #: Each protocol's file, whether it lies outside the source, and the hash that was parsed.
        self.files: list[tuple[FileRef, bool, str]] = []
        #: The rules for which no file was found, and which a pin cannot do without.
        self.missing: list[ProtocolRule] = []

        self._reading = options.reading

        stood_in_for: list[ProtocolRule] = []
        for rule in options.protocols:
            if rule.outside:
                found = [single_file(outside[rule.path], rule.path)] if rule.path in outside else []
            else:
                found = _called(rule.path, contents.items)
            if not found:
                self.missing.append(rule)
                continue
            data = self._take(found[0], rule.outside)
            twin = next((r for r in rules.protocols if _is_copy_of(r, rule.path, data)), None)
            stood_in_for += [twin] if twin else []
            self._parse(
                data,
                found[0].path,
                replace(twin or rule, optional=False),
                by_user=True,
                columns=rule.columns,
            )

        self.has_own_list = len(stood_in_for) < len(options.protocols)

        # The user's own list decides what the clips are. The recipe's then only add fields.
        overruled, given = bool(options.protocols), [item for item, _, _ in self.files]
        for rule in rules.protocols:
            if any(rule is twin for twin in stood_in_for):
                continue
            matches = glob_pattern([rule.path]).fullmatch
            found = [i for i in contents.items if _could_be(i, rule) and matches(i.path)]
            optional = rule.optional or overruled or bool(contents.names)
            inside = bool(found)
            needed = not (inside or optional or excludes(selection.where, rule.set))
            if not inside and os.path.isfile(outside.get(rule.path, "")):
                found = [single_file(outside[rule.path], rule.path)]
            elif needed and rule.url and rule.sha256 and not offline:
                found = [single_file(_download(rule.url, rule.sha256, rule.path), rule.path)]
            elif needed and _has_files_for(rule, rules, contents):
                self.missing.append(rule)
            for item in (item for item in found if not any(item is other for other in given)):
                data = self._take(item, outside=not inside)
                binding = not overruled and not contents.names
                self._parse(data, item.path, replace(rule, optional=optional), False, binding)

    def _take(self, item: FileRef, outside: bool) -> bytes:
        data = read_bytes(item, MAX_BYTES + 1)
        self.files.append((item, outside, hashlib.sha256(data).hexdigest()))
        return data

    def _parse(
        self,
        data: bytes,
        origin: str,
        rule: ProtocolRule,
        by_user: bool,
        binding: bool = True,
        columns: Sequence[str] = (),
    ) -> None:
        """`columns` are the user's. Those of `rule` are otherwise a recipe's."""
        if data.strip() or not rule.optional:
            table = read_protocol(
                data, origin, columns or rule.columns, self._reading, from_recipe=not columns
            )
            self.listed.append(LoadedProtocol(rule, table, by_user, binding))


def missing_error(rule: ProtocolRule, root: str, by_user: bool) -> InputError:
    if rule.outside:
        return InputError(
            f"The protocol {rule.path} is not linked on this machine. Give it with --protocol."
        )
    if by_user:
        return InputError(f"There is no file {rule.path}, here or in {root}. Check --protocol.")
    return InputError(
        f"The protocol {rule.path} was expected in {root}, and is not there. Put it back, or give "
        "its path with --protocol."
    )


def _called(path: str, items: Sequence[FileRef]) -> list[FileRef]:
    """Return the file with this path, or else the only one whose path ends in it."""
    found = [
        item for item in items if item.path.endswith(path) and f"/{item.path}".endswith(f"/{path}")
    ]
    found = [item for item in found if item.path == path] or found
    if len({item.path for item in found}) > 1:
        raise InputError(
            f"The protocol {path} could be any of {truncated_list(list(map(str, found)))}. "
            "Give more of its path."
        )
    return found


def _download(url: str, sha256: str, name: str) -> str:
    from manilock.sources.url import download_known

    try:
        return download_known(url, sha256)
    except SourceError as error:
        raise SourceError(f"{error} Or give your own copy of {name} with --protocol.") from None


def _has_files_for(rule: ProtocolRule, rules: Rules, contents: Contents) -> bool:
    """The list of one split is not missed in a copy that has nothing of that split."""
    if rule.key or not rule.set:
        return True
    named = PathParser(rules.patterns)
    media = (item.path for item in contents.items if media_type(item.path))
    return any(not excludes([f"{k}={v}" for k, v in rule.set.items()], named(p)) for p in media)


def _could_be(item: FileRef, rule: ProtocolRule) -> bool:
    """A quick test that spares the glob nearly every file."""
    return item.path.endswith(rule.path[-3:]) or not rule.path[-3:].isalnum()


def _is_copy_of(rule: ProtocolRule, path: str, data: bytes) -> bool:
    if rule.sha256 and rule.sha256 == hashlib.sha256(data).hexdigest():
        return True
    # A user's test.txt is not the recipe's "*/test.txt" merely by its name.
    name = rule.path.rpartition("/")[2]
    return "*" not in rule.path and f"/{path}".endswith((f"/{name}", f".{name}"))
