import hashlib
import io
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import av
import fastcrc
import miniaudio
import msgspec
import numpy as np
import pytest
import soundfile
import xxhash

from manilock.audio.decode import decode, decode_blocks
from manilock.audio.excerpt import read_excerpt
from manilock.audio.info import AudioInfo, read_audio_info
from manilock.errors import ManilockError

RATE = 16_000
FRAMES = 20_000
NOISE = np.random.default_rng(0).integers(-8000, 8000, (FRAMES, 1), dtype=np.int16)
ID3V1 = b"TAG" + bytes(125)
ID3V2 = b"ID3\4\0\0\0\0\1\0" + bytes(128)
CUT = "file is cut short"
SHARED_FORMATS = Path(__file__).parents[3] / "shared" / "data" / "formats"


def written(container, subtype=None, samples=NOISE, rate=RATE):
    if subtype in ("FLOAT", "DOUBLE") and samples.dtype == np.int16:
        samples = samples / 2**15
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=container)
    return file.getvalue()


def encoded(container, codec, rate=RATE, quality=None, **options):
    file = io.BytesIO()
    with av.open(file, "w", format=container, options=options) as output:
        stream = output.add_stream(codec, rate=rate, layout="mono", options=quality)
        frame = av.AudioFrame.from_ndarray(NOISE.T, format="s16", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return file.getvalue()


def patched(content, offset, replacement):
    return content[:offset] + replacement + content[offset + len(replacement) :]


def flipped(content, offset):
    return patched(content, offset, bytes([content[offset] ^ 0x55]))


def flac_declaring(frames, md5=None):
    return patched(FLAC, 22, struct.pack(">I", frames) + (md5 or b""))


def wav_declaring(riff_size, data_size):
    return patched(patched(WAV, 4, struct.pack("<I", riff_size)), 40, struct.pack("<I", data_size))


def wav_with_chunk(chunk):
    return wav_declaring(len(WAV) - 8 + len(chunk), 2 * FRAMES) + chunk


def wide_wav(width, samples=NOISE):
    channels = samples.shape[1]
    data = b"".join(bytes(width - 2) + sample.tobytes() for sample in samples.astype("<i2").flat)
    frame = channels * width
    form = struct.pack("<IHHIIHH", 16, 1, channels, RATE, RATE * frame, frame, 8 * width - 3)
    body = b"WAVEfmt " + form + b"data" + struct.pack("<I", len(data)) + data
    return b"RIFF" + struct.pack("<I", len(body)) + body


def from_a_stream(content, decoder):
    """The facts without miniaudio, which reads only from memory."""
    return msgspec.structs.replace(read_audio_info(io.BytesIO(content)), decoder=decoder)


def without_second_last_page(ogg):
    last = ogg.rindex(b"OggS")
    return ogg[: ogg.rindex(b"OggS", 0, last)] + ogg[last:]


WAV, FLAC, MP3 = written("WAV"), written("FLAC"), written("MP3")
VORBIS = written("OGG", samples=np.tile(NOISE, (3, 1)))
PIPED_FLAC = flac_declaring(0, md5=bytes(16))
FIRST_FLAC_FRAMES = len(written("FLAC", samples=NOISE[:8192]))
BARE_MP3 = encoded("mp3", "libmp3lame", quality={"abr": "1", "b": "24000"}, write_xing="0")

SAME_SAMPLES = {
    "wav": (WAV, "WAV/PCM_16"),
    "24-bit wav": (written("WAV", "PCM_24"), "WAV/PCM_24"),
    "float wav": (written("WAV", "FLOAT"), "WAV/FLOAT"),
    "extensible wav": (written("WAVEX", "PCM_32"), "WAV/PCM_32"),
    "64-bit wav": (encoded("wav", "pcm_s64le"), "WAV/PCM_64"),
    **{f"{8 * width}-bit wav": (wide_wav(width), f"WAV/PCM_{8 * width}") for width in (5, 6, 7)},
    "piped wav": (wav_declaring(2**32 - 1, 2**32 - 1), "WAV/PCM_16"),
    "wav piped by sox": (wav_declaring(0x7FFFF024, 0x7FFFF000), "WAV/PCM_16"),
    "wav with a trailing LIST": (wav_with_chunk(b"LIST\x0c\0\0\0INFOINAM\0\0\0\0"), "WAV/PCM_16"),
    "tagged wav": (ID3V2 + WAV + ID3V1, "WAV/PCM_16"),
    "flac": (FLAC, "FLAC/PCM_16"),
    "24-bit flac": (written("FLAC", "PCM_24"), "FLAC/PCM_24"),
    "tagged flac": (ID3V2 + FLAC + ID3V1, "FLAC/PCM_16"),
    "flac without an MD5": (flac_declaring(FRAMES, md5=bytes(16)), "FLAC/PCM_16"),
    "piped flac": (PIPED_FLAC, "FLAC/PCM_16"),
    "tagged piped flac": (ID3V2 + PIPED_FLAC + ID3V1, "FLAC/PCM_16"),
    "ogg flac": (encoded("ogg", "flac"), "OGG/FLAC"),
    "alac": (encoded("mp4", "alac"), "MP4/ALAC"),
    **{
        name: (written(name), f"{name}/PCM_16")
        for name in ("AIFF", "AU", "CAF", "NIST", "RF64", "W64")
    },
}

LOSSY = {
    "MP3/MPEG_LAYER_III": MP3,
    "OGG/VORBIS": VORBIS,
    "OGG/OPUS": written("OGG", "OPUS"),
    "MP4/AAC": encoded("mp4", "aac"),
    "AAC/AAC": encoded("adts", "aac"),
    "WEBM/OPUS": encoded("webm", "libopus", rate=48_000),
    "WAV/MPEG_LAYER_III": encoded("wav", "libmp3lame"),
    "WAV/IMA_ADPCM": written("WAV", "IMA_ADPCM"),
}

SURPLUS = "audio continues past the size that the header declares"
DAMAGED = {
    "empty": (b"", "not a known audio format"),
    "web page": (b"<html>Not found</html>" * 20, "not a known audio format"),
    "cut wav": (WAV[:-2], CUT),
    "wav of data size 0": (wav_declaring(36, 0), SURPLUS),
    "wav of too low a data size": (wav_declaring(len(WAV) - 8, FRAMES), SURPLUS),
    "flac cut mid-frame": (FLAC[:-100], "cannot decode: invalid data"),
    "flac cut between frames": (
        FLAC[:FIRST_FLAC_FRAMES],
        "decoded 8,192 frames, header declares 20,000",
    ),
    "flac count too low": (flac_declaring(8192), "decoded 20,000 frames, header declares 8,192"),
    "flac count too low, no MD5": (
        flac_declaring(8192, md5=bytes(16)),
        "decoded 20,000 frames, header declares 8,192",
    ),
    "flac count too high": (
        flac_declaring(20_001),
        "decoded 20,000 frames, header declares 20,001",
    ),
    "flac with a wrong MD5": (flipped(FLAC, 30), "samples do not match the header's MD5"),
    "cut mp3": (MP3[:-1], CUT),
    "cut mp3 with padding after its tag": (ID3V2 + bytes(50) + MP3[: len(MP3) // 2], CUT),
    "cut mp3 without a Xing header": (BARE_MP3[:-5], CUT),
    "ogg cut between pages": (VORBIS[: VORBIS.rindex(b"OggS")], CUT),
    "ogg cut in a second stream": (VORBIS + b"Og", CUT),
    "ogg with a flipped byte": (flipped(VORBIS, len(VORBIS) - 9), "an Ogg page fails its checksum"),
    "ogg less a page": (without_second_last_page(VORBIS), "an Ogg page is missing"),
}

WHOLE = {name: content for name, (content, _) in SAME_SAMPLES.items()} | LOSSY


def test_samples_hash_matches_its_definition_and_golden_value():
    samples = np.array([[0, 16384], [-32768, 32767]], np.int16)
    message = struct.pack("<II4d", 16_000, 2, 0.0, 0.5, -1.0, 32767 / 32768)
    assert (
        read_audio_info(written("WAV", samples=samples)).samples_hash
        == "xxh3-f64-1:" + xxhash.xxh3_128_hexdigest(message)
        == "xxh3-f64-1:640bcd7abb94a8848463c2adbfc7f369"
    )


def test_facts_of_a_flac():
    message = struct.pack("<II", RATE, 1) + (NOISE / 2**15).astype("<f8").tobytes()
    facts = read_audio_info(FLAC)
    assert facts.sketch.startswith(b"crests-1:")
    assert facts == AudioInfo(
        rate=RATE,
        channels=1,
        frames=FRAMES,
        declared_frames=FRAMES,
        encoding="FLAC/PCM_16",
        samples_hash="xxh3-f64-1:" + xxhash.xxh3_128_hexdigest(message),
        decoder=f"miniaudio {miniaudio.lib_version()}",
        sketch=facts.sketch,
        peak=np.abs(NOISE).max() / 2**15,
        clipped=0,
        leading_silence_ms=0,
    )


@pytest.mark.parametrize("name", SAME_SAMPLES)
def test_same_samples_have_one_hash_in_any_container(name):
    content, encoding = SAME_SAMPLES[name]
    facts = read_audio_info(content)
    assert (facts.decode_error, facts.encoding, facts.frames) == (None, encoding, FRAMES)
    assert facts.samples_hash == read_audio_info(WAV).samples_hash
    assert from_a_stream(content, facts.decoder) == facts


def test_rate_and_channels_change_the_hash():
    files = [WAV, written("WAV", rate=8000), written("WAV", samples=NOISE.reshape(-1, 2))]
    assert len({read_audio_info(content).samples_hash for content in files}) == 3


@pytest.mark.parametrize(
    ("subtype", "one", "other", "are_equal"),
    [
        ("PCM_32", np.int32(2**30), np.int32(2**30 + 1), False),
        ("DOUBLE", 0.5, np.nextafter(0.5, 1), False),
        ("FLOAT", 1.0, 1.5, False),
        ("FLOAT", 0.0, -0.0, True),
    ],
)
def test_hash_keeps_full_precision_but_not_the_sign_of_zero(subtype, one, other, are_equal):
    a, b = (read_audio_info(written("WAV", subtype, np.array([value]))) for value in (one, other))
    assert (a.samples_hash == b.samples_hash) == are_equal


def test_all_decoders_interleave_channels_alike():
    samples = NOISE.reshape(-1, 8)
    flac = written("FLAC", samples=samples)
    files = [flac, io.BytesIO(flac), patched(flac, 26, bytes(16)), wide_wav(5, samples)]
    facts = [read_audio_info(file) for file in files]
    assert [one.decoder.split()[0] for one in facts] == [
        "miniaudio",
        "libsndfile",
        "FFmpeg",
        "NumPy",
    ]
    assert len({(one.samples_hash, one.sketch, one.peak) for one in facts}) == 1


def test_miniaudio_passes_nothing_that_the_other_decoders_flag():
    first_frame = FLAC.index(b"\xff\xf8", 42)
    files = [
        patched(FLAC, offset, bytes([FLAC[offset] ^ 1 << bit]))
        for offset in (*range(4, 8), *range(18, 22), *range(42, 46), len(FLAC) - 1)
        for bit in range(8)
    ]
    files += [FLAC[:at] + b"junk" * 12 + FLAC[at:] for at in (first_frame, FIRST_FLAC_FRAMES)]
    for content in files:
        facts = read_audio_info(content)
        assert from_a_stream(content, facts.decoder) == facts


def test_damage_that_the_frames_checksums_miss_is_still_flagged():
    first_frame = FLAC.index(b"\xff\xf8", 42)
    for offset in range(first_frame + 2, len(FLAC), 997):
        content = flipped(FLAC, offset)
        content += fastcrc.crc16.umts(content[first_frame:]).to_bytes(2)
        assert read_audio_info(content).decode_error


def test_frames_before_a_fault_are_counted():
    assert 0 < read_audio_info(BARE_MP3).frames - read_audio_info(BARE_MP3[:-5]).frames <= 576


@pytest.mark.parametrize("encoding", LOSSY)
def test_lossy_formats_decode(encoding):
    facts = read_audio_info(LOSSY[encoding])
    assert (facts.decode_error, facts.encoding) == (None, encoding)
    assert facts.frames >= FRAMES


def test_mp3_keeps_its_length_and_samples_under_tags_and_padding():
    facts = read_audio_info(MP3)
    assert (facts.frames, facts.declared_frames) == (FRAMES, FRAMES)
    assert read_audio_info(ID3V2 + MP3 + bytes(700) + ID3V1) == facts


def test_variable_rate_mp3_without_a_xing_header_decodes_in_full():
    loud_then_silent = np.concatenate([NOISE, np.zeros_like(NOISE)])
    mp3 = written("MP3", samples=loud_then_silent)
    facts = read_audio_info(mp3[mp3.index(mp3[:2], mp3.index(b"LAME") + 36) :])
    assert (facts.decode_error, facts.declared_frames) == (None, None)
    assert facts.frames >= 2 * FRAMES


def test_chained_ogg_decodes_past_its_first_stream():
    facts = read_audio_info(VORBIS + written("OGG"))
    assert facts.decode_error is None
    assert facts.frames >= 4 * FRAMES


@pytest.mark.parametrize(
    "content",
    [
        *(written(container, samples=NOISE[:0]) for container in ("WAV", "AIFF", "OGG")),
        flac_declaring(0, md5=hashlib.md5().digest())[: FLAC.index(b"\xff\xf8", 42)],
    ],
    ids=["wav", "aiff", "ogg", "flac"],
)
def test_zero_frames_are_sound(content):
    facts = read_audio_info(content)
    assert (facts.decode_error, facts.frames) == (None, 0)
    assert decode(content).samples.shape == (0, 1)


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_is_named_and_leaves_no_hash(name):
    content, message = DAMAGED[name]
    facts = read_audio_info(content)
    stored = "it is a web page (HTML), and not audio" if name == "web page" else message
    assert (facts.decode_error, facts.samples_hash) == (stored, None)
    with pytest.raises(ManilockError) as raised:
        decode(content)
    assert str(raised.value) == message


@pytest.mark.parametrize("name", [name for name in WHOLE if "piped" not in name] + ["piped flac"])
def test_half_a_file_never_passes(name):
    assert read_audio_info(WHOLE[name][: len(WHOLE[name]) // 2]).decode_error


def test_cut_file_records_both_lengths():
    facts = read_audio_info(WAV[:-2000])
    assert (facts.frames, facts.declared_frames) == (FRAMES - 1000, FRAMES)


def test_flipped_flac_byte_never_passes():
    assert read_audio_info(flipped(FLAC, len(FLAC) // 2)).decode_error
    assert read_audio_info(flipped(PIPED_FLAC, len(FLAC) // 2)).decode_error


@pytest.mark.parametrize("name", WHOLE)
def test_damaged_headers_neither_raise_nor_print(name, capfd):
    for offset in (1, 2, 3, *range(0, 100, 7)):
        for content in (flipped(WHOLE[name], offset), WHOLE[name][:offset]):
            facts = read_audio_info(content)
            assert (facts.samples_hash is None) != (facts.decode_error is None)
    assert capfd.readouterr() == ("", "")


def test_file_name_plays_no_part(tmp_path):
    (tmp_path / "clip.raw").write_bytes(FLAC)
    with (tmp_path / "clip.raw").open("rb") as file:
        assert read_audio_info(file) == read_audio_info(io.BytesIO(FLAC))


def test_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clip.wav").write_bytes(WAV)
    facts = read_audio_info(b"ffconcat version 1.0\nfile clip.wav\n")
    assert facts.decode_error == "not a known audio format"


@pytest.mark.parametrize("content", [FLAC, MP3], ids=["libsndfile", "ffmpeg"])
def test_failing_stream_is_not_taken_for_damaged_audio(content, capfd):
    class FailingDisk(io.BytesIO):
        def read(self, size):
            if self.tell() + size > len(content) // 2:
                raise OSError("the disk failed")
            return super().read(size)

    with pytest.raises(OSError, match="the disk failed"):
        read_audio_info(FailingDisk(content))
    assert capfd.readouterr().err == ""


def test_decode_returns_frames_by_channels():
    stereo = NOISE.reshape(-1, 2)
    audio = decode(written("FLAC", samples=stereo))
    assert (audio.rate, audio.encoding) == (RATE, "FLAC/PCM_16")
    np.testing.assert_array_equal(audio.samples, stereo / 2**15)


@pytest.mark.parametrize("name", ["wav", "float wav", "flac", "24-bit flac", "alac"])
def test_excerpt_has_full_scale_at_one(name):
    np.testing.assert_array_equal(read_excerpt(WHOLE[name]).samples, NOISE[:, 0] / 2**15)


def test_declared_length_past_the_limit_is_refused_without_decoding():
    facts = read_audio_info(patched(FLAC, 21, b"\xff"))
    assert facts.decode_error == "longer than the limit of 4,294,967,296 samples"
    assert facts.frames == 0


def test_limit_holds_when_no_length_is_declared():
    assert len(decode(PIPED_FLAC, max_samples=FRAMES).samples) == FRAMES
    with pytest.raises(ManilockError, match="longer than the limit of 19,999 samples"):
        decode(PIPED_FLAC, max_samples=FRAMES - 1)


def test_second_decoder_gets_a_new_consumer():
    class Counter:
        def __init__(self, rate, channels):
            self.frames = 0

        def update(self, block):
            self.frames += len(block)

    assert decode_blocks(flac_declaring(8192), Counter).consumer.frames == FRAMES


@pytest.mark.parametrize("container", ["FLAC", "WAV"])
def test_memory_does_not_grow_with_length(container):
    ten_minutes = written(container, samples=np.zeros(600 * RATE, np.int16))
    tracemalloc.start()
    frames = read_audio_info(ten_minutes).frames
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert frames == 600 * RATE
    assert peak < 2**24  # The samples alone would be 77 MB.


def test_sound_flac_does_not_import_pyav():
    program = (
        "import sys; from manilock.audio.info import read_audio_info;"
        "print(read_audio_info(sys.stdin.buffer.read()).frames, 'av' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", program], input=FLAC, capture_output=True)
    assert run.stdout.split() == [b"20000", b"False"]


@pytest.mark.skipif(not SHARED_FORMATS.is_dir(), reason="no ../shared/data/formats to read")
def test_published_format_samples_decode():
    suffixes = {".flac", ".mp3", ".opus", ".sph", ".wav"}
    paths = [path for path in SHARED_FORMATS.glob("*/*") if path.suffix in suffixes]
    assert {path.stem for path in paths if read_audio_info(path.read_bytes()).decode_error} == {
        "02 - increasing number of channels",
        "03 - decreasing number of channels",
        "11 - file starting with unparsable data",
    }


def test_rate_that_changes_mid_stream_is_flagged():
    facts = read_audio_info(LOSSY["AAC/AAC"] + encoded("adts", "aac", rate=48_000))
    assert facts.decode_error == "rate or channels change mid-stream"
    assert facts.frames == read_audio_info(LOSSY["AAC/AAC"]).frames
