"""Protocols and score files of made-up corpora, and the CSV table that `report` makes of them."""

import csv
import io
import random

import manilock
from support.corpora import write
from support.evaluation import eer, protocol


def classes(corpus, clips=62):
    return {f"{corpus}{n}": "spoof" if n % 3 else "bonafide" for n in range(clips)}


def scores(system, corpus, seed=None):
    """Return scores that overlap, and that lie in another range for each corpus."""
    noise, shift = random.Random(f"{system} {corpus} {seed}"), random.Random(corpus).uniform(-3, 3)
    labelled = classes(corpus).items()
    return {id: noise.gauss(shift + 2 * (label == "bonafide"), 1.5) for id, label in labelled}


def write_protocol(corpus, folder="protocols"):
    return write(folder, {f"{corpus}.csv": protocol(classes(corpus))}) / f"{corpus}.csv"


def write_scores(path, system, corpus, seed=None):
    rows = (f"{id} {score}\n" for id, score in scores(system, corpus, seed).items())
    return write(".", {str(path): "".join(rows)}) / path


def expected_eer(system, *corpora, seed=None):
    """Return the EER on one corpus, or the pooled EER on several."""
    joined = {id: s for corpus in corpora for id, s in scores(system, corpus, seed).items()}
    return eer(joined, {id: label for corpus in corpora for id, label in classes(corpus).items()})


def csv_rows(*names, **options):
    text = manilock.report(*names, format="csv", jobs=1, **options).text
    return {row["system"]: row for row in csv.DictReader(io.StringIO(text))}
