"""One small corpus of two recordings, and its list of utterances as each toolkit writes it."""

import json
from typing import NamedTuple

import numpy as np

import manilock
from support.corpora import write
from support.sounds import RATE, encoded, speech


class Utterance(NamedTuple):
    id: str
    recording: str
    start: float
    end: float
    label: str
    speaker: str

    @property
    def frames(self):
        return round(self.start * RATE), round(self.end * RATE)

    @property
    def path(self):
        return f"/cluster/corpus/wav/{self.recording}.flac"


UTTERANCES = [
    Utterance("ann-1", "talk", 0, 1.25, "bonafide", "ann"),
    Utterance("ann-2", "talk", 1.25, 2.57, "spoof", "ann"),
    Utterance("bob-1", "call", 0.29, 1.5, "bonafide", "bob"),
    Utterance("bob-2", "talk", 3.5, 6, "spoof", "bob"),
]


def recording(name):
    """Return six seconds of 16-bit samples."""
    first = 10 * ["talk", "call"].index(name)
    return np.concatenate([speech(first + n) for n in range(8)])[: 6 * RATE]


def samples_of(utterance):
    return recording(utterance.recording)[slice(*utterance.frames)].astype(np.float32)


def write_audio(root, format="flac"):
    files = {f"wav/{n}.{format}": encoded(recording(n), format=format) for n in ("talk", "call")}
    return write(root, files)


def write_kaldi(folder, utterances=UTTERANCES):
    files = {
        "wav.scp": sorted({f"{u.recording} {u.path}" for u in utterances}),
        "segments": [f"{u.id} {u.recording} {u.start} {u.end}" for u in utterances],
        "utt2spk": [f"{u.id} {u.speaker}" for u in utterances],
        "utt2label": [f"{u.id} {u.label}" for u in utterances],
    }
    return write(folder, {name: "\n".join([*lines, ""]).encode() for name, lines in files.items()})


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def nemo_lines(utterances=UTTERANCES):
    return json_lines(
        {"id": u.id, "audio_filepath": u.path, "offset": u.start, "duration": u.end - u.start}
        | {"label": u.label, "speaker": u.speaker}
        for u in utterances
    )


def assert_is_the_corpus(name, utterances=UTTERANCES):
    clips = list(manilock.load(name))
    assert [(c.id, c.label, c.speaker) for c in clips] == [(u.id, *u[4:]) for u in utterances]
    for clip, utterance in zip(clips, utterances, strict=True):
        assert np.array_equal(clip.audio, samples_of(utterance)), clip.id
