"""Time `score` beside a loop over scikit-learn."""

import shutil
from pathlib import Path

import numpy as np
from timing import Command, measure, print_speedup

DRAWS = 1000

_PEER = f"""
import numpy as np
from sklearn.metrics import roc_curve

labels = {{row[1]: row[-1] == "bonafide" for row in map(str.split, open("protocol.txt"))}}
rows = [line.split() for line in open("scores.txt")]
truth = np.array([labels[name] for name, _ in rows])
scores = np.array([float(score) for _, score in rows])
classes = np.flatnonzero(truth), np.flatnonzero(~truth)

def eer(clips):
    accepted, recalled, _ = roc_curve(truth[clips], scores[clips])
    cut = np.abs(1 - recalled - accepted).argmin()
    return 50 * (1 - recalled[cut] + accepted[cut])

rng = np.random.default_rng(0)
draws = [eer(np.concatenate([rng.choice(c, len(c)) for c in classes])) for _ in range({DRAWS})]
print(eer(slice(None)), np.percentile(draws, [2.5, 97.5]))
"""


def run(corpus: Path, work: Path) -> None:
    folder = work / "scoring"
    folder.mkdir()
    protocol = Path(shutil.copyfile(corpus / "protocol.txt", folder / "protocol.txt"))
    rows = [line.split() for line in protocol.read_text().splitlines()]
    scores = np.random.default_rng(0).normal([3 * (row[-1] == "bonafide") for row in rows])
    lines = (f"{row[1]} {score}\n" for row, score in zip(rows, scores, strict=True))
    (folder / "scores.txt").write_text("".join(lines))
    (folder / "peer.py").write_text(_PEER)
    ours, peer = measure(
        Command(f"manilock score protocol.txt scores.txt --bootstrap {DRAWS}", folder),
        Command("python peer.py", folder),
        runs=3,
    )
    print_speedup(
        f"`score`, {len(rows):,} trials, {DRAWS:,} draws", ours, "a `roc_curve` loop", peer, 5
    )
