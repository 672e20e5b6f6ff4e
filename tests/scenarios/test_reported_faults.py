"""Faults that users of other tools have reported, and tables as people really save them."""

import hashlib
import struct

import numpy as np
import pytest
from support.corpora import clip, labelled, write
from support.sounds import encoded, speech

import manilock
from manilock.audio.info import read_audio_info
from manilock.errors import InputError
from manilock.tables.protocol import read_ids, read_protocol
from manilock.tables.score_file import read_scores

CLIPS = {"wav/a.wav": clip(1), "wav/b.wav": clip(2)}
SUMS = "".join(f"{hashlib.sha256(data).hexdigest()}  {path}\n" for path, data in CLIPS.items())


def test_diff_says_how_a_list_s_paths_have_drifted(project):
    write(".", {"d/a.flac": clip(1, "FLAC"), "d/b.wav": clip(2), "d/c.wav": clip(3)})
    write(".", {"p.csv": "/cluster/x/a.wav,spoof\nB.WAV,real\n./c,real\n"})
    diff = manilock.diff("p.csv", "d")
    assert diff.same
    assert diff.notes[-1] == (
        "p.csv names 1 clip with .wav for .flac, 1 clip under another folder prefix, "
        "1 clip in another letter case. They were paired by id."
    )


def test_diff_names_two_selections_of_one_key_file(project):
    keys = "".join(
        f"S c{n} alaw ita A07 spoof notrim {['eval', 'progress', 'hidden'][n % 3]}\n"
        for n in range(6)
    )
    write("d", labelled() | {"protocol.txt": keys})
    for subset in ("eval", "progress"):
        manilock.pin(subset, "d", protocol="d/protocol.txt", where=[f"subset={subset}"])
    diff = manilock.diff("eval", "progress")
    assert (diff.counts.added, diff.counts.removed) == (2, 2)
    assert diff.notes == ("The selections differ: A takes subset=eval; B subset=progress.",)


def test_two_resamplers_are_said_to_give_different_output(project):
    for method in ("soxr_hq", "polyphase"):
        manilock.pin(method, write("d", CLIPS), transform=f"resample:24000:{method}")
    (text,) = manilock.diff("soxr_hq", "polyphase").transform
    assert "output differs" in text and "libsoxr" in text and "scipy" in text


def miscounted(mp3, surplus):
    at = mp3.index(b"Xing") + 8
    return mp3[:at] + struct.pack(">I", int.from_bytes(mp3[at : at + 4]) + surplus) + mp3[at + 4 :]


@pytest.mark.parametrize(("rate", "frame"), [(16_000, 576), (48_000, 1152)])
@pytest.mark.parametrize("surplus", [1, 2, 40])
def test_a_whole_mp3_whose_header_miscounts_keeps_both_lengths_and_a_hash(rate, frame, surplus):
    mp3 = encoded(speech(1), rate, "MPEG_LAYER_III")
    facts = read_audio_info(miscounted(mp3, surplus))
    assert facts.samples_hash and not facts.decode_error
    assert facts.declared_frames == len(speech(1)) + surplus * frame
    assert 0 <= facts.frames - len(speech(1)) < 2 * frame
    assert read_audio_info(miscounted(mp3, surplus)[:-700]).decode_error
    assert read_audio_info(miscounted(mp3, surplus)[:-700] + bytes(700)).decode_error


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_a_sample_that_is_no_number_hides_no_peak(odd):
    samples = np.zeros(16_000)
    samples[[100, 8000]] = odd, -0.5
    facts = read_audio_info(encoded(samples, subtype="FLOAT"))
    assert (facts.peak, facts.clipped, facts.leading_silence_ms) == (0.5, 0, 500)


@pytest.mark.parametrize("title", ["Test set, final\n\n", "ASVspoof 2019 clips\n", "Clips:\n"])
@pytest.mark.parametrize(
    "text",
    ["c1 real\nc2 fake", "c1;real\nc2;fake", "S1 c1 - - real\nS1 c2 - A01 fake", "a.wav\nb.wav"],
)
def test_a_title_above_a_list_without_a_header_is_skipped(title, text):
    titled, plain = (read_protocol(data.encode(), "p") for data in (title + text, text))
    assert (titled.names, titled.fields) == (plain.names, plain.fields)


def test_a_title_above_scores_or_ids_is_skipped():
    for text in (b"Scores of run 3\nc1 0.5\nc2 1", b"My report,\n,\nc1,0.5\nc2,1"):
        table = read_scores(text, "s")
        assert (table.rows.names, list(table.scores)) == (["c1", "c2"], [0.5, 1])
    assert read_ids(b"Held out\n\n007\n012\nend", "ids") == ["007", "012", "end"]


def test_a_clip_with_a_wordy_name_is_not_taken_for_a_title():
    assert read_ids(b"my intro\nc1\nc2", "ids")[0] == "my intro"
    assert read_protocol(b"my intro real\n\nc1 fake", "p").names[0] == "my intro"
    assert read_protocol(b"intro,real\n\nc1,fake", "p").names[0] == "intro"
    assert read_scores(b"intro 0.25\n\nc1 0.5", "s").rows.names[0] == "intro"
    with pytest.raises(InputError, match="line 1: expected 5 columns"):
        read_protocol(b"ann c0 - A01\nS1 c1 - A01 fake\nS1 c2 - - real", "p")


@pytest.mark.parametrize(
    "text",
    [
        SUMS.replace("\n", "\r"),
        SUMS.replace("\n", " \n"),
        SUMS.replace("/", "\\"),
        "  " + SUMS.replace("\n", "\n  "),
        "# made on Monday\n" + SUMS,
        "Checksums of release 2\n\n" + SUMS,
    ],
)
def test_saved_forms_of_a_list_of_hashes_agree(project, text):
    write(".", {"good.txt": text, "bad.txt": text.replace(SUMS[:64], "0" * 64)})
    manilock.pin("mine", write("d", CLIPS))
    assert manilock.diff("mine", "good.txt").same
    assert [clip.a for clip in manilock.diff("mine", "bad.txt").clips] == ["a"]


def test_scores_may_name_clips_in_another_letter_case(project):
    write(".", {"p.txt": "a1 real\nb1 fake\n", "s.txt": "A1.WAV 0.9\nB1 0.1\n"})
    result = manilock.score("p.txt", "s.txt")
    assert (result.eer, result.unscored) == (0, 0)


def test_zeros_that_a_spreadsheet_dropped_are_named_as_the_cause(project):
    write(".", {"p.txt": "007.wav real\n012.wav fake\n", "s.txt": "7 0.9\n12 0.1\n"})
    with pytest.raises(InputError, match="7 may be 007 without its leading zeros"):
        manilock.score("p.txt", "s.txt")


def test_a_split_that_is_typed_two_ways_is_pointed_out(project):
    write(".", {"p.csv": "file,split\na,Test\nb,test\n"})
    notes = manilock.diff("p.csv", write("d", CLIPS)).notes
    assert any("one split in several ways" in note and "'Test', 'test'" in note for note in notes)


def test_files_with_byte_order_marks_may_be_joined():
    assert read_ids("\ufeffa\r\n\ufeffb\r\n".encode(), "ids") == ["a", "b"]


def test_pin_remarks_on_the_user_s_lists(project):
    write(".", {"d/007.flac": clip(1, "FLAC"), "d/012.wav": clip(2), "short.txt": "7\n12\n"})
    write(".", {"p.csv": "/cluster/x/007.wav,spoof\n012,spoof.\n"})
    result = manilock.pin("mine", "d", protocol="p.csv")
    assert any(".wav for .flac, 1 clip under another folder prefix" in n for n in result.notes)
    assert any("'spoof', 'spoof.'" in warning for warning in result.warnings)
    for option in ("protocol", "ids"):
        with pytest.raises(InputError, match="7 may be 007 without its leading zeros"):
            manilock.pin("other", "d", **{option: "short.txt"})
