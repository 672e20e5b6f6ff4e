"""Comparing the starts of two clips first must never change whether they count as equal."""

import numpy as np
import pytest
from support.sounds import speech

from manilock.transforms import catalogue
from manilock.transforms.apply import apply_chain
from manilock.transforms.equality import are_equal_after
from manilock.transforms.parse import inline_steps
from manilock.transforms.sound import Sound

SAMPLES = np.float32(speech(0))[:, None]


@pytest.mark.parametrize("step", [*catalogue.resamplers(16_000), *catalogue.resamplers(44_100)])
@pytest.mark.parametrize("rate", [8_000, 22_050, 48_000])
def test_a_clip_equals_its_own_transformed_copy(step, rate):
    chain = (step, *inline_steps("crop:20000,repeat:20000"))
    for samples in (
        SAMPLES,
        SAMPLES[4000:],
        SAMPLES[4000:4200],
        np.pad(SAMPLES, ((900, 0), (0, 0))),
    ):
        a = Sound(samples, rate)
        b = apply_chain(chain, a)
        assert are_equal_after((chain, chain), a, b) and are_equal_after((chain, chain), b, a)
        for frame in (5, 15_000):
            changed = b.samples.copy()
            changed[frame] += 2**-15
            assert not are_equal_after((chain, chain), a, Sound(changed, b.rate))
