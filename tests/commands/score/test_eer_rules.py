"""The bisection against the rules as they are described, walked one trial at a time."""

from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from manilock.commands.score.bootstrap import gap_interval, metric_intervals
from manilock.commands.score.eer import eer, eer_range
from manilock.commands.score.trials import Trials
from manilock.model.scores import ScoreSettings

RULES = ("asvspoof", "interpolated")
tied_scores = st.lists(st.integers(0, 9).map(float) | st.just(np.inf), min_size=1, max_size=25)


def walked(bonafide, spoof):
    rejected, accepted, points = 0, len(spoof), [(0.0, 1.0)]
    for _, is_spoof in sorted([(s, False) for s in bonafide] + [(s, True) for s in spoof]):
        rejected, accepted = rejected + (not is_spoof), accepted - is_spoof
        points.append((rejected / len(bonafide), accepted / len(spoof)))
    return 50 * sum(min(points, key=lambda point: abs(point[0] - point[1])))


def interpolated(bonafide, spoof):
    cuts = sorted({*bonafide, *spoof})
    rejected = np.array([np.mean(np.less(bonafide, cut)) for cut in cuts] + [1])
    accepted = np.array([np.mean(np.greater_equal(spoof, cut)) for cut in cuts] + [0])
    return 100 * np.interp(0, rejected - accepted, rejected)


def trials(bonafide, spoof, speakers=None):
    classes = np.repeat([0, 1], [len(bonafide), len(spoof)])
    clips = pa.table({"speaker": speakers or [None] * len(classes)})
    return Trials(clips, classes, np.append(bonafide, spoof), np.full(len(classes), -1))


@given(tied_scores, tied_scores)
def test_both_rules_match_their_descriptions(bonafide, spoof):
    arrays = np.array(bonafide), np.array(spoof)
    assert eer(*arrays, "asvspoof") == pytest.approx(walked(bonafide, spoof))
    assert eer(*arrays, "interpolated") == pytest.approx(interpolated(bonafide, spoof))


@given(
    st.lists(st.booleans(), max_size=5),
    st.lists(st.booleans(), max_size=3),
    st.sampled_from([(walked, "asvspoof"), (interpolated, "interpolated")]),
)
def test_reachable_is_exactly_the_range_of_all_assignments(fixed, free, rule):
    is_spoof = np.array([*fixed, *free, False, True])
    known = np.array([*range(len(fixed)), *[np.nan] * len(free), 1.5, 2.5])
    gaps = sorted({-1.0, *known[~np.isnan(known)]})
    found = []
    for places, order in product(product(gaps, repeat=len(free)), (1, -1)):
        scores = known.copy()
        # The free clips go between the others, with either class first.
        scores[np.isnan(known)] = np.add(places, 0.2 + 0.1 * order * np.array(free))
        found.append(rule[0](scores[~is_spoof].tolist(), scores[is_spoof].tolist()))
    low, high = eer_range(known[~is_spoof], known[is_spoof], rule[1])
    assert low - 1e-9 <= min(found) and max(found) <= high + 1e-9
    if len(free) < 3:  # Three clips can also alternate in one place, which is not tried above.
        assert (low, high) == pytest.approx((min(found), max(found)))


@given(tied_scores, tied_scores, st.sampled_from(RULES), st.randoms(use_true_random=False))
def test_no_scores_leave_reachable_even_with_ties(bonafide, spoof, rule, random):
    hidden = [
        np.array([np.nan if random.random() < 0.3 else score for score in scores])
        for scores in (bonafide, spoof)
    ]
    low, high = eer_range(*hidden, rule)
    assert low - 1e-9 <= eer(np.array(bonafide), np.array(spoof), rule) <= high + 1e-9


@pytest.mark.parametrize("rule", RULES)
def test_the_interval_matches_plain_resampling(rule):
    rng = np.random.default_rng(1)
    bonafide, spoof = rng.normal(1, 1, 150).round(1), rng.normal(0, 1, 400).round(1)
    plain = [eer(rng.choice(bonafide, 150), rng.choice(spoof, 400), rule) for _ in range(1500)]
    settings = ScoreSettings(rule=rule, bootstrap=20_000)
    interval = metric_intervals(trials(bonafide, spoof), {}, settings)["eer"]
    assert (interval.low, interval.high) == pytest.approx(
        np.percentile(plain, [2.5, 97.5]), abs=0.5
    )


def test_speakers_that_differ_widen_the_interval_by_speaker():
    rng = np.random.default_rng(2)
    speakers = np.tile(np.arange(12), 100)
    spoof = rng.normal(0, 0.3, 1200) + rng.normal(0, 1, 12)[speakers]
    bonafide = rng.normal(1, 0.3, 1200)
    clips = trials(bonafide, spoof, [f"s{n}" for n in speakers] * 2)
    by_clip, by_speaker = (
        metric_intervals(clips, {}, ScoreSettings(resample=unit))["eer"]
        for unit in ("clip", "speaker")
    )
    assert by_speaker.high - by_speaker.low > 3 * (by_clip.high - by_clip.low)
    assert by_speaker.low < eer(bonafide, spoof, "asvspoof") < by_speaker.high


def test_the_interval_of_a_gap_is_paired():
    rng = np.random.default_rng(3)
    a = trials(rng.normal(1, 1, 200), rng.normal(0, 1, 200))
    order = rng.permutation(400)
    interval = gap_interval(a, a.take(order), order, ScoreSettings())
    assert (interval.low, interval.high) == (0, 0)
    unrelated = gap_interval(a, a, np.full(400, -1), ScoreSettings())
    assert unrelated.low < -3 and unrelated.high > 3
