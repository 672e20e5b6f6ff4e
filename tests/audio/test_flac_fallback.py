"""FLAC gives the same pin and the same samples when miniaudio or fastcrc is absent or changed."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from support.corpora import write

import manilock
from manilock.audio.info import read_audio_info

# Imports the real module, and copies its functions to where they can be replaced.
REAL_MINIAUDIO = """
import os, sys, types
sys.path.remove(os.path.dirname(__file__))
stand_in = sys.modules.pop("_miniaudio")
import _miniaudio as real
sys.modules["_miniaudio"] = stand_in
names = [name for name in dir(real.lib) if name.startswith(("ma_dr_flac", "ma_version"))]
ffi, lib = real.ffi, types.SimpleNamespace(**{name: getattr(real.lib, name) for name in names})
"""
BROKEN = {
    "no module": {"_miniaudio.py": "raise ImportError"},
    "empty module": {"_miniaudio.py": ""},
    "function removed": {"_miniaudio.py": REAL_MINIAUDIO + "del lib.ma_dr_flac_close"},
    "other arguments": {
        "_miniaudio.py": REAL_MINIAUDIO + "lib.ma_dr_flac_open_memory = lambda data: None"
    },
    "wrong samples": {
        "_miniaudio.py": REAL_MINIAUDIO + "lib.ma_dr_flac_read_pcm_frames_s32 = lambda _, n, to: n"
    },
    "no fastcrc": {"fastcrc.py": "raise ImportError"},
    "wrong CRC": {"fastcrc.py": "class crc16:\n    umts = lambda data: 0"},
}
PIN_AND_LOAD = """
import json, pathlib, manilock
from manilock.audio.info import read_audio_info
infos = [read_audio_info(file.read_bytes()) for file in sorted(pathlib.Path("data").iterdir())]
print(json.dumps({
    "decoders": sorted({info.decoder.split()[0] for info in infos}),
    "hashes": [info.samples_hash for info in infos],
    "version": manilock.pin("again", "data", jobs=1).version,
    "audio": [clip.audio.tolist() for clip in manilock.load("mine")],
}))
"""


@pytest.mark.parametrize(
    ("modules", "decoder"),
    [({"_miniaudio.py": REAL_MINIAUDIO}, "miniaudio")]
    + [(modules, "libsndfile") for modules in BROKEN.values()],
    ids=["unchanged", *BROKEN],
)
def test_only_the_decoder_changes(project, tmp_path, modules, decoder):
    os.mkdir("data")
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, (5_000, 2))
    for subtype in ("PCM_16", "PCM_24"):
        soundfile.write(f"data/{subtype}.flac", samples, 16_000, subtype)
    infos = [read_audio_info(file.read_bytes()) for file in sorted(project.glob("data/*"))]
    assert all(info.decoder.startswith("miniaudio") for info in infos)
    version = manilock.pin("mine", "data").version

    path = [str(write(tmp_path / "site", modules)), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path)}
    output = subprocess.check_output([sys.executable, "-c", PIN_AND_LOAD], env=environment)
    assert json.loads(output) == {
        "decoders": [decoder],
        "hashes": [info.samples_hash for info in infos],
        "version": version,
        "audio": [clip.audio.tolist() for clip in manilock.load("mine")],
    }
