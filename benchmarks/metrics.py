"""Time `score` beside ASVspoof 5's own scorer, on as many trials as its eval set has.

Set ASVSPOOF5_SCORER to the evaluation-package/evaluation.py of asvspoof-challenge/asvspoof5.
"""

import io
import os
import shlex
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile
from timing import Command, measure, print_time_ratio
from timing import run as run_command

TRIALS = 680_774
JOBS = {
    "the scorer's key file": "keys.tsv",
    "a protocol of ten columns": "protocol.txt",
    "a pin": "set",
}


def run(corpus: Path, work: Path) -> None:
    """The corpus is not used, since the scorer reads no audio."""
    if not (scorer := os.environ.get("ASVSPOOF5_SCORER")):
        print("ASVSPOOF5_SCORER is not set, so nothing was timed against it.", file=sys.stderr)
        return
    write_trials(work)
    run_command("manilock pin set audio.parquet --protocol protocol.txt --project .", work)
    scorer = shlex.quote(os.path.abspath(scorer))
    peer, *timings = measure(
        Command(f"python {scorer} --m t1 --cm scores.tsv --cm_keys keys.tsv", work),
        *(
            Command(f"manilock score {name} scores.tsv --bootstrap 0", work)
            for name in JOBS.values()
        ),
    )
    for labels, ours in zip(JOBS, timings, strict=True):
        job = f"`score`, {TRIALS:,} trials, on {labels}"
        print_time_ratio(job, ours, "ASVspoof 5's scorer", peer, 0.5)


def write_trials(folder: Path) -> None:
    """Write the scores in the order of the keys, which is the scorer's fastest case."""
    rng = np.random.default_rng(0)
    ids = [f"E_{number:010d}" for number in rng.choice(10**7, TRIALS, replace=False)]
    labels = rng.choice(["bonafide", "spoof"], TRIALS, p=[0.2, 0.8])
    scores = rng.normal(np.where(labels == "spoof", -3, 2), 2).astype(np.float32)
    for name, title, values in (("keys", "cm-label", labels), ("scores", "cm-score", scores)):
        rows = zip(["filename", *ids], [title, *values.tolist()], strict=True)
        (folder / f"{name}.tsv").write_text("".join(f"{id}\t{value}\n" for id, value in rows))
    with (folder / "protocol.txt").open("w") as protocol:
        for n, (id, label) in enumerate(zip(ids, labels.tolist(), strict=True)):
            attack = f"AC1 A{17 + n % 16}" if label == "spoof" else "- bonafide"
            codec = f"C{n % 11 + 1:02d} {n % 5 + 1} {ids[n - 1]}"
            print(f"E_{n % 737:04d} {id} F {codec} {attack} {label} -", file=protocol)

    # Clips of eight samples keep the pin quick to make.
    soundfile.write(file := io.BytesIO(), np.zeros(8), 16_000, format="WAV")
    header = file.getvalue()[:-16]
    audio = [{"bytes": header + rng.bytes(16), "path": f"{id}.wav"} for id in ids]
    pq.write_table(pa.table({"audio": audio}), folder / "audio.parquet", row_group_size=20_000)
