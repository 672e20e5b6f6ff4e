"""Time manilock beside its peers, and print each ratio beside its target.

Usage: run.py [CORPUS] [PART ...]

CORPUS is a folder with flac/ and protocol.txt; without one, 71,237 clips are made in build/. Each
part is a file in this folder, and all in `PARTS` run unless some are named. The peers are bagit,
rhash, dvc, flac and curl. One that is not installed is left out, with a message.
"""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

import corpora
from timing import print_header, print_heading

PARTS = (
    *("checks", "rates", "wide", "diffs", "scores", "loading", "audits", "archives"),
    *("downloads", "storage", "metrics", "explanations", "commands", "scale"),
)
ASVSPOOF_EVAL = 71_237

if __name__ == "__main__":
    parts = [word for word in sys.argv[1:] if word in PARTS]
    folders = [Path(word) for word in sys.argv[1:] if word not in parts]
    corpus = (folders[0] if folders else Path("build/corpus")).absolute()
    if not folders and not corpus.exists():
        corpora.make(corpus, ASVSPOOF_EVAL)
    print_header()
    for part in parts or PARTS:
        print_heading(part)
        # Beside the corpus, so that copies of it can be hard links.
        with tempfile.TemporaryDirectory(dir=corpus.parent) as scratch:
            import_module(part).run(corpus, Path(scratch))
