"""A second verifier, which knows only what docs/formats.md says and uses nothing of manilock's.

It leaves out what that page lists as optional, and reads only zips and tars that Python opens.
"""

import hashlib
import json
import posixpath
import tarfile
import tomllib
import zipfile
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path
from unicodedata import normalize

import pyarrow.parquet as pq

REPOSITORY = Path(__file__).parents[2]
PAGE = (REPOSITORY / "docs/formats.md").read_text("utf-8")
COLUMNS = json.loads((REPOSITORY / "schemas/manifest.columns.json").read_text())["columns"]
IGNORED = [
    glob
    for line in PAGE.splitlines()
    if line.startswith(("| Ignored |", "| manilock's own |"))
    for glob in line.replace("SHA256", "[0-9a-f]" * 64).split("`")[1::2]
]


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def canonical(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{canonical(k)}:{canonical(value[k])}" for k in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    if isinstance(value, float) and value:
        digits = Decimal(repr(value))
        return f"{digits:f}" if 1e-5 <= abs(value) < 1e16 else f"{digits:e}".replace("+", "")
    return json.dumps(value, ensure_ascii=False)


def checksum(entry):
    return sha256(canonical({k: v for k, v in entry.items() if k != "checksum"}).encode())[:16]


def hash_rows(rows, fields, sorted_by):
    encoded = [[(row.get(field) or "").encode() for field in fields] for row in rows]
    encoded.sort(key=lambda values: values[:sorted_by])
    return sha256(b"".join(b"%d:%s" % (len(value), value) for row in encoded for value in row))


def digest(rows):
    bounds = "{sha256}:{segment_start_frame}-{segment_stop_frame}".format_map
    clips = [row for row in rows if row["role"] == "clip"]
    clips = [
        row | {"sha256": bounds(row)} if row.get("segment_stop_frame") else row for row in clips
    ]
    fields = ["id", "sha256", "label", "split", "speaker", "attack"]
    return "clips1-sha256:" + hash_rows(clips, fields, 1)


def version(rows, entry):
    shards = {row["container"] for row in rows if row.get("row") is not None}
    rows = [row for row in rows if row["path"] not in shards]
    top = posixpath.commonprefix([row["path"] for row in rows if not row.get("outside")])
    cut = top.rfind("/") + 1
    rows = [row if row.get("outside") else row | {"path": row["path"][cut:]} for row in rows]
    filled = {name for row in rows for name in row if row[name]}
    columns = sorted(filled - {column["name"] for column in COLUMNS})
    fields = ["path", "sha256", "role", "id", "media", "condition", "licence", "consent", *columns]
    selection = {
        key: {"count": value["count"], "sha256": value["sha256"]} if "ids" in key else value
        for key, value in entry.get("selection", {}).items()
    }
    parts = {
        "columns": columns,
        "digest": digest(rows),
        "revision": entry.get("revision"),
        "rows": hash_rows(rows, fields, 4),
        "selection": selection,
        "transform": entry.get("transform", {}).get("steps"),
    }
    return "pin1-sha256:" + sha256(canonical({k: v for k, v in parts.items() if v}).encode())


def table(project, name):
    path = project / name
    if not path.exists():
        return from_delta(project, min(path.parent.glob(f"{path.stem}.*.delta")))
    files = sorted(path.glob("part-*.parquet")) if path.is_dir() else [path]
    if path.stem != sha256(b"".join(file.read_bytes() for file in files)):
        raise ValueError(f"{name} is not named by its bytes")
    return [row for file in files for row in pq.ParquetFile(file).read().to_pylist()]


def from_delta(project, file):
    if file.name.split(".")[1] != sha256(file.read_bytes())[:16]:
        raise ValueError(f"{file.name} is not named by its bytes")
    delta = pq.ParquetFile(file).read()
    header = json.loads(delta.schema.metadata[b"manilock.delta"])
    base, rows = table(project, header["base"]), []
    names = [*(column["name"] for column in COLUMNS), *header.get("columns", ())]
    for cells in delta.to_pylist():
        inherited = {} if cells["base_row"] is None else base[cells["base_row"]]
        row = {name: inherited.get(name) for name in names}
        row |= {
            name: cells[f"set:{name}"] for name in names if cells.get(f"set:{name}") is not None
        }
        rows.append(row | {name: None for name in names if cells.get(f"clear:{name}")})
    return rows


def edition_faults(project, entry):
    rows = table(project, entry["manifest"])
    found = {"digest": digest(rows), "version": version(rows, entry)}
    for key in {"ids", "exclude_ids"}.intersection(entry.get("selection", {})):
        listed = entry["selection"][key]
        if hash_rows(table(project, listed["file"]), ["name"], 1) != listed["sha256"]:
            yield key
    yield from (key for key in found if found[key] != entry[key])


def matches(path, globs):
    forms = [
        start + g.strip("/") + end for g in globs for start in ("", "*/") for end in ("", "/*")
    ]
    return any(fnmatchcase(path, form) for form in forms)


def members(file):
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            return {i.filename: archive.read(i) for i in archive.infolist() if not i.is_dir()}
    with tarfile.open(file) as archive:
        return {i.name: archive.extractfile(i).read() for i in archive if i.isfile()}


def files_in(source, archives):
    """Yield each file's archive or None, its path and its bytes."""
    root, files = (source.parent, [source]) if source.is_file() else (source, source.rglob("*"))
    for file in filter(Path.is_file, files):
        path = normalize("NFC", file.relative_to(root).as_posix())
        if path not in archives:
            yield None, path, file.read_bytes()
            continue
        for name, data in members(file).items():
            inside = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            yield path, normalize("NFC", inside), data


def file_faults(project, entry, source):
    rows = [r for r in table(project, entry["manifest"]) if r["row"] is None and not r["outside"]]
    pinned = {}
    for row in rows:
        pinned.setdefault((row["container"], row["path"]), set()).add(row["sha256"])
    left_out = {r["name"] for r in table(project, entry["left_out"])} if "left_out" in entry else ()
    scopes = [entry.get("rules", {}), entry.get("options", {})]
    for archive, path, data in files_in(source, {row["container"] for row in rows}):
        whole = f"{archive}/{path}" if archive else path
        if expected := pinned.pop((archive, path), None):
            if {sha256(data)} != expected:
                yield f"changed {path}"
        elif not (
            path in left_out
            or matches(path, IGNORED)
            or any(matches(whole, scope.get("exclude", [])) for scope in scopes)
            or not all(matches(whole, scope.get("include", ["*"])) for scope in scopes)
        ):
            yield f"new {path}"
    yield from (f"missing {path}" for _, path in pinned)


def faults(project, name, source):
    """Return all that is wrong with a pin, its copy at `source` and the project's records."""
    lock = tomllib.loads((project / "manilock.lock").read_text("utf-8"))
    entry = lock["pins"][name]
    found = [] if (lock["format"], entry["checksum"]) == (2, checksum(entry)) else ["checksum"]
    editions = [entry, *entry.get("history", [])]
    for file in project.glob("runs/*.json"):
        record = json.loads(file.read_bytes())
        if record["format"] > 2 or (record["id"], record["checksum"]) != (
            file.stem,
            checksum(record),
        ):
            found.append(f"record {file.stem}")
        editions += record.get("pins", {}).values()
    found += [fault for edition in editions for fault in edition_faults(project, edition)]
    return sorted([*found, *file_faults(project, entry, source)])
