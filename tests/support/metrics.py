"""ASVspoof's metrics and the paired test in plain Python, written apart from manilock's."""

import math
from pathlib import Path


def rates(bonafide, spoof, threshold):
    """Return the miss and false acceptance rates, accepting a score equal to the threshold."""
    return (
        sum(score < threshold for score in bonafide) / len(bonafide),
        sum(score >= threshold for score in spoof) / len(spoof),
    )


def curve(bonafide, spoof):
    """Yield both rates and the last rejected score, rejecting one trial at a time."""
    missed, accepted = 0, len(spoof)
    yield 0.0, 1.0, -math.inf
    for score, is_spoof in sorted([(s, False) for s in bonafide] + [(s, True) for s in spoof]):
        missed, accepted = missed + (not is_spoof), accepted - is_spoof
        yield missed / len(bonafide), accepted / len(spoof), score


def eer_point(bonafide, spoof):
    return min(curve(bonafide, spoof), key=lambda point: abs(point[0] - point[1]))


def asv_rates(targets, nontargets, spoofs):
    threshold = eer_point(targets, nontargets)[2]
    return *rates(targets, nontargets, threshold), rates(targets, spoofs, threshold)[1]


def plain_metrics(bonafide, spoof, asv=None):
    points = list(curve(bonafide, spoof))
    miss, fa = rates(bonafide, spoof, -math.log(1.9))
    bits = (
        sum(math.log2(1 + math.exp(sign * s)) for s in scores) / len(scores)
        for scores, sign in ((bonafide, -1), (spoof, 1))
    )
    metrics = {
        "eer": 50 * sum(eer_point(bonafide, spoof)[:2]),
        "min_dcf": min(1.9 * miss + fa for miss, fa, _ in points),
        "act_dcf": 1.9 * miss + fa,
        "cllr": sum(bits) / 2,
    }
    if asv:
        c0 = 0.9405 * asv[0] + 0.095 * asv[1]
        c1, c2 = 0.9405 - c0, 0.5 * asv[2]
        lowest = min(c1 * miss + c2 * fa for miss, fa, _ in points)
        metrics["min_tdcf"] = (c0 + lowest) / (c0 + min(c1, c2))
        metrics["min_tdcf_legacy"] = lowest / min(c1, c2)
    return metrics


def write_protocol(bonafide, spoof, speaker=lambda n: n % 12):
    """Write p.txt for clips b0, b1... and s0, s1..., whose attacks are A07 and A08 in turn."""
    lines = [f"S{speaker(n)} b{n} - - bonafide\n" for n in range(bonafide)]
    lines += [f"S{speaker(n)} s{n} - A0{7 + n % 2} spoof\n" for n in range(spoof)]
    Path("p.txt").write_text("".join(lines))
    return "p.txt"


def write_scores(bonafide, spoof, name="a.txt"):
    rows = [f"{c}{n} {s}\n" for c, ss in (("b", bonafide), ("s", spoof)) for n, s in enumerate(ss)]
    Path(name).write_text("".join(rows))
    return name


def metrics_of(result, names):
    return {name: getattr(result, name) for name in names}
