"""The policy for publishing: what an evaluation sets out to cover."""

from typing import Annotated, Literal

import msgspec

from manilock.model.base import Value

POLICY_NAME = "manilock.policy.toml"
MIN_CLIPS = 200


class Policy(Value, frozen=True, kw_only=True, omit_defaults=False):
    """What an evaluation sets out to cover. No key turns a gate off."""

    title: str = "Evaluation results"
    #: The version of the evaluation's protocol, in its authors' words.
    version: str = ""
    #: The fewest clips that the gate on size accepts in each class and subgroup.
    min_clips: Annotated[int, msgspec.Meta(ge=1)] = MIN_CLIPS
    #: The classes and media types to cover. Empty stands for those that the clips have.
    classes: tuple[Literal["bonafide", "spoof", "partial"], ...] = ()
    media: tuple[Literal["audio", "image", "video"], ...] = ()
    #: The groups of clips to cover: `FIELD` for each of its values, or `FIELD=VALUE` for one.
    subgroups: tuple[Annotated[str, msgspec.Meta(pattern="^[^=!]+(=.+)?$")], ...] = ()
