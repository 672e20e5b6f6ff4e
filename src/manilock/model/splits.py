"""The words that name a split, and what each split is used for."""

import re
from typing import Literal

#: What a split is for, in the order in which a detector is given them.
SplitUse = Literal["train", "dev", "test", "unknown"]

SPLIT_WORDS: dict[str, SplitUse] = {
    **dict.fromkeys(["train", "training", "trn", "trainval", "finetune", "pretrain"], "train"),
    **dict.fromkeys(["dev", "devel", "development", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing", "tst", "eval", "evaluation", "holdout", "heldout"], "test"),
}


def split_word(name: str) -> str | None:
    """Return the last word of a name that says what a split is for, such as "train"."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
    words = (re.sub("(set|data)$", "", word) for word in reversed(re.findall("[a-z]+", spaced)))
    return next((word for word in words if word in SPLIT_WORDS), None)


def is_split_word(name: str) -> bool:
    """Tell whether the whole name is a word for a split, in any letter case."""
    return name.lower() in SPLIT_WORDS


def split_use(split: str | None) -> SplitUse:
    """Return what a split of this name is for."""
    return SPLIT_WORDS.get(split_word(split or "") or "", "unknown")
