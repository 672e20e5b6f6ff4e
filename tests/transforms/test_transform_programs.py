"""Steps against the programs that they stand for."""

import os
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from support.waveforms import noise

from manilock.transforms.apply import apply_chain
from manilock.transforms.parse import inline_steps
from manilock.transforms.sound import Sound

RATES = [(44_100, 16_000), (48_000, 16_000), (22_050, 16_000), (16_000, 24_000)]
STEP = 2.0**-15


def through(chain, samples, rate):
    return apply_chain(inline_steps(chain), Sound(samples, rate)).samples


def converted(command, folder, rate, subtype):
    """Return stereo noise, and what a command makes of it."""
    program = command.split()[0]
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    soundfile.write(folder / "in.wav", noise(9_001, 2), rate, subtype)
    subprocess.run(command.split(), cwd=folder, check=True)
    return [soundfile.read(folder / name, dtype="float32")[0] for name in ("in.wav", "out.wav")]


@pytest.mark.parametrize(("rate", "new_rate"), RATES)
def test_ffmpeg_in_floating_point(tmp_path, rate, new_rate):
    command = f"ffmpeg -v error -i in.wav -ar {new_rate} -c:a pcm_f32le out.wav"
    source, expected = converted(command, tmp_path, rate, "FLOAT")
    found = through(f"resample:{new_rate}:ffmpeg", source, rate)
    np.testing.assert_allclose(found, expected, rtol=0, atol=STEP / 100)


@pytest.mark.parametrize(("rate", "new_rate"), RATES)
def test_ffmpeg_in_integers(tmp_path, rate, new_rate):
    command = f"ffmpeg -v error -i in.wav -af aresample={new_rate}:tsf=s16p out.wav"
    source, expected = converted(command, tmp_path, rate, "PCM_16")
    found = through(f"resample:{new_rate}:ffmpeg_s16", source, rate)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(("rate", "new_rate"), RATES)
def test_sox(tmp_path, rate, new_rate):
    source, expected = converted(f"sox -V1 in.wav -r {new_rate} out.wav", tmp_path, rate, "FLOAT")
    assert np.std(through(f"resample:{new_rate}:sox", source, rate) - expected) < 2 * STEP


def test_torchaudio(tmp_path):
    if not (python := os.environ.get("TORCHAUDIO_PYTHON")):
        pytest.skip("set TORCHAUDIO_PYTHON to an interpreter that has torchaudio")
    source = noise(9_001, 2)
    np.save(tmp_path / "in.npy", source)
    script = f"""if True:
        import numpy, torch, torchaudio
        source, outputs = torch.from_numpy(numpy.load("in.npy").T.copy()), {{}}
        for rates in {RATES}:
            for window in "hann", "kaiser":
                method = dict(resampling_method="sinc_interp_" + window)
                outputs[f"{{rates}} {{window}} function"] = torchaudio.functional.resample(
                    source, *rates, **method
                )
                outputs[f"{{rates}} {{window}} class"] = torchaudio.transforms.Resample(
                    *rates, **method
                )(source)
        numpy.savez("out.npz", **{{key: value.numpy().T for key, value in outputs.items()}})
    """
    subprocess.run([python, "-c", script], cwd=tmp_path, check=True)
    with np.load(tmp_path / "out.npz") as outputs:
        for rates in RATES:
            for window, method in ("hann", "torchaudio"), ("kaiser", "torchaudio_kaiser"):
                found = through(f"resample:{rates[1]}:{method}", source, rates[0])
                for form in "function", "class":
                    assert np.std(found - outputs[f"{rates} {window} {form}"]) < STEP / 5
