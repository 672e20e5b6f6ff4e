"""Reading the speaker verifier's score file that `--asv-scores` names."""

import os
from pathlib import Path

from manilock.commands.score.eer import Ranking
from manilock.commands.shared.arguments import PathLike, read_table_file
from manilock.errors import InputError
from manilock.tables.asv_scores import KEY_NAME, AsvTrials, read_asv_scores


def read_asv_file(file: PathLike) -> AsvTrials:
    """Read a verifier's score file, with the key that ASVspoof 2021 puts in the folder above it."""
    origin = os.fspath(file)
    folders = Path(os.path.abspath(os.path.expanduser(origin))).parents[:2]
    key = next((str(folder / KEY_NAME) for folder in folders if (folder / KEY_NAME).is_file()), "")
    trials = read_asv_scores(
        read_table_file(origin), origin, (read_table_file(key), key) if key else None
    )
    targets, nontargets = (trials.scores[trials.kinds == kind] for kind in (0, 1))
    if (eer := Ranking(targets, nontargets).eer("interpolated")) >= 50:
        raise InputError(
            f"The verifier of {origin} has an EER of {eer:.2f}%, and is no better than chance. "
            "Check that a higher score means the same speaker."
        )
    return trials
