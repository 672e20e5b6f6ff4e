"""Time `explain` on two large score files, beside `score` on the same two."""

from pathlib import Path

import numpy as np
from metrics import TRIALS, write_trials
from timing import Command, measure, print_time_ratio
from timing import run as run_command


def run(corpus: Path, work: Path) -> None:
    """The corpus is not used, since neither command reads audio."""
    write_trials(work)
    run_command("manilock pin set audio.parquet --protocol protocol.txt --project .", work)
    ids, texts = zip(
        *map(str.split, (work / "scores.tsv").read_text().splitlines()[1:]), strict=True
    )
    scores, rng = np.array(texts, float), np.random.default_rng(1)
    is_a17 = np.array(
        [" A17 " in line for line in (work / "protocol.txt").read_text().splitlines()]
    )
    changes = {
        "same": scores,
        "subset": scores + is_a17,
        "misaligned": rng.permutation(scores),
        "everywhere": scores + rng.normal(size=TRIALS),
    }
    for verdict, changed in changes.items():
        rows = zip(ids, (changed + rng.normal(0, 0.003, TRIALS)).tolist(), strict=True)
        (work / "other.tsv").write_text("".join(f"{id}\t{score:.6f}\n" for id, score in rows))
        for labels, name in {"a protocol": "protocol.txt", "a pin": "set"}.items():
            peer, ours = measure(
                Command(f"manilock score {name} scores.tsv other.tsv", work),
                Command(
                    f"manilock explain {name} scores.tsv other.tsv", work, "", verdict != "same"
                ),
                runs=3,
            )
            job = f"`explain`, twice {TRIALS:,} scores on {labels}: `{verdict}`"
            print_time_ratio(job, ours, "`score` on both", peer, 2)
