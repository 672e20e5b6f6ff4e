"""Small corpora of reproducible noise."""

import io
import json
import struct
import tarfile
import warnings
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

DFADD_FOLDERS = {
    "": "VCTK_BONAFIDE",
    "GradTTS": "GradTTS",
    "NaturalSpeech2": "NaturalSpeech2",
    "StyleTTS2": "StyleTTS2",
    "matcha": "MatchaTTS",
    "pflow": "PflowTTS",
}


def clip(seed, format="WAV", frames=800, rate=16_000):
    """Return a file's bytes. One seed gives the same samples in every format."""
    rng = np.random.default_rng(zlib.crc32(str(seed).encode()))
    buffer = io.BytesIO()
    soundfile.write(buffer, rng.integers(-9000, 9000, frames, np.int16), rate, format=format)
    return buffer.getvalue()


def write(root, files):
    for path, content in files.items():
        file = Path(root, path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(root)


def labelled(count=6):
    """Return the files of a corpus with an ASVspoof-style protocol."""
    files = {f"wav/c{n}.wav": clip(n) for n in range(count)}
    kinds = ["- bonafide", "A01 spoof", "A02 spoof"]
    files["protocol.txt"] = "".join(f"S{n % 2} c{n} - {kinds[n % 3]}\n" for n in range(count))
    return files


def rows(project, manifest):
    return pq.ParquetFile(Path(project, manifest)).read().to_pylist()


def shard(columns, features=None, **options):
    """Return a Parquet file's bytes, with the metadata that `datasets` writes."""
    table = pa.table(columns)
    if features:
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        table = table.replace_schema_metadata(metadata)
    buffer = io.BytesIO()
    pq.write_table(table, buffer, **{"row_group_size": 4, **options})
    return buffer.getvalue()


def dfadd_names(full=True):
    """Return the folder of each stem in DFADD's test split: at its real size, or a few."""
    return {
        f"{speaker}_{number:03}_{attack}".rstrip("_"): folder
        for attack, folder in DFADD_FOLDERS.items()
        for speaker, bona_fide in (("p227", 389), ("p228", 366))
        for number in range(1, 1 + ((300 if attack else bona_fide) if full else 2))
    }


def dfadd_clips(full=False):
    """Return (folder, file name, bytes) for each of those stems."""
    clips = []
    for stem, folder in dfadd_names(full).items():
        kind = "FLAC" if stem.count("_") > 1 else "WAV"
        clips.append((folder, f"{stem}.{kind.lower()}", clip(stem, kind, frames=64)))
    return clips


def dfadd_folder(clips):
    return {f"DATASET_{folder}/test/{name}": data for folder, name, data in clips}


def dfadd_benchmark(clips):
    """Return the files of a repository in the SpeechAntiSpoofingBenchmarks schema."""
    records = []
    for folder, name, data in clips:
        stem, real = name.rpartition(".")[0], folder == "VCTK_BONAFIDE"
        notes = {
            "utterance_id": f"{'bonafide' if real else folder.lower()}__{stem}",
            "generator": "vctk" if real else folder.lower(),
            "speaker": stem[:4],
            "attack": "bonafide" if real else folder.lower(),
        }
        audio = {"bytes": data, "path": name}
        path = f"{notes['generator']}/{name}"
        records.append(
            {"path": path, "audio": audio, "label": int(not real), "notes": json.dumps(notes)}
        )
    features = {
        "audio": {"_type": "Audio", "sampling_rate": 16_000},
        "label": {"_type": "ClassLabel", "names": ["bonafide", "spoof"]},
    }
    halves = records[: len(records) // 2], records[len(records) // 2 :]
    files = {
        f"data/test-0000{n}-of-00002.parquet": shard(
            pa.Table.from_pylist(half), features, row_group_size=100
        )
        for n, half in enumerate(halves)
    }
    ids = [json.loads(record["notes"])["utterance_id"] for record in records]
    labels = pa.array([record["label"] for record in records], pa.int8())
    files["data/labels.parquet"] = shard({"utterance_id": ids, "label": labels})
    return files | {"README.md": b"A stand-in.\n", ".gitattributes": b"*.parquet filter=lfs\n"}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    """Return a zip's bytes. `files` is a mapping, or pairs where a name is to be repeated."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive, warnings.catch_warnings(action="ignore"):
        for path, content in files.items() if isinstance(files, dict) else files:
            archive.writestr(path, content)
    return buffer.getvalue()


def tarred(files, compression=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for path, content in files.items():
            data, entry = (
                content.encode() if isinstance(content, str) else content,
                tarfile.TarInfo(path),
            )
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def split_zip(name, files, part_size):
    """Return the parts of a split zip, with offsets counted from the start of each part."""
    body, directory = b"PK\7\x08", b""
    for path, data in files.items():
        data, path = data.encode() if isinstance(data, str) else data, path.encode()
        facts = struct.pack(
            "<HHHHHIIIHH", 20, 0, 0, 0, 33, zlib.crc32(data), len(data), len(data), len(path), 0
        )
        part, offset = divmod(len(body), part_size)
        directory += b"PK\1\2\x14\0" + facts + struct.pack("<HHHII", 0, part, 0, 0, offset) + path
        body += b"PK\3\4" + facts + path + data
    last, offset = divmod(len(body), part_size)
    counts = len(files), len(files), len(directory)
    end = b"PK\5\6" + struct.pack("<HHHHIIH", last, last, *counts, offset, 0)
    parts = {f"{name}.z{n + 1:02}": body[n * part_size : (n + 1) * part_size] for n in range(last)}
    return parts | {f"{name}.zip": body[last * part_size :] + directory + end}


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}
