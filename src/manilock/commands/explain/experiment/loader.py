"""Finding the other side's loader, with a pin's audio and the user's detector."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from manilock.commands.explain.experiment.candidates import Candidates, Chain
from manilock.commands.explain.experiment.clip_choice import MIN_CLIPS, TestClip, choose_clips
from manilock.commands.explain.experiment.detector import (
    CommandDetector,
    FunctionDetector,
    ScoreFunction,
)
from manilock.commands.explain.experiment.search import Search, Trial, UnsteadyScoresError
from manilock.commands.explain.features import USUAL_RATE
from manilock.commands.explain.noise import noise_limit_among
from manilock.commands.explain.pattern import round_up
from manilock.commands.score.eer import Floats, Mask
from manilock.commands.shared.locations import require_location
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import UsageError
from manilock.model.manifest import Manifest
from manilock.model.runtime import Progress
from manilock.model.steps import Mel, rate_after
from manilock.project.project import Project
from manilock.results.explain import Experiment
from manilock.scan.clip_audio import load_clip, pinned_clips, require_all_clips
from manilock.scan.locate import locate_clips
from manilock.text import manilock_command, pluralize
from manilock.transforms.parse import format_chain, inline_steps

_MIN_EVALUATIONS, _MIN_LAUNCHES = 50, 2


class ExperimentOptions(msgspec.Struct, frozen=True, kw_only=True):
    """The keywords of `explain` that concern the experiment."""

    detector: Sequence[str] | ScoreFunction
    rate: int | None
    max_evaluations: int
    max_launches: int
    timeout: float
    environment: Mapping[str, str] | None
    progress: Progress

    def __post_init__(self) -> None:
        if isinstance(self.detector, str) or not self.detector:
            raise UsageError(
                "Give the detector as a function, or as the list of a command's words."
            )
        if self.max_evaluations < _MIN_EVALUATIONS or self.max_launches < _MIN_LAUNCHES:
            raise UsageError(
                f"An experiment needs at least {_MIN_EVALUATIONS} evaluations and {_MIN_LAUNCHES} "
                "launches. Raise --max-evaluations or --max-launches."
            )
        if not 0 < self.timeout < 1e9:
            raise UsageError("Give --timeout as a number of seconds above 0.")
        if self.rate is not None:
            inline_steps(f"resample:{self.rate}")


class LoaderResult(NamedTuple):
    """The chains that give the target's scores, the best first, and how they were found."""

    experiment: Experiment
    chains: Sequence[str] = ()
    evaluations: int = 0


def find_loader(
    project: Project, side: OpenRendition, target: Floats, moved: Mask, options: ExperimentOptions
) -> LoaderResult:
    """Search for a chain through which the detector gives the pin's clips the `target` scores."""
    if not side.pin or side.name not in project.lock().pins:
        raise UsageError(
            f"An experiment needs your audio, and '{side.name}' is not a pin. Pin your copy of "
            "the corpus, and name that pin."
        )
    rows, spare_rows = choose_clips(side.manifest.clips, target, moved)
    if len(rows) < MIN_CLIPS:
        usable = pluralize(len(rows), "clip")
        reason = f"the pin has audio and a score for {usable}, and {MIN_CLIPS} are needed"
        return LoaderResult(Experiment(status="not established", reason=reason))
    if min(len(set(target[half])) for half in (rows[::2], rows[1::2])) < 3:
        reason = "the target's scores have too few distinct values to tell loaders apart"
        return LoaderResult(Experiment(status="not established", reason=reason))

    all_rows = np.append(rows, spare_rows)
    chosen = Manifest(side.manifest.clips.take(all_rows))
    location = require_location(project, side.name, side.pin)
    pinned = pinned_clips(chosen, locate_clips(side.pin, side.manifest, location))
    require_all_clips(chosen, pinned)
    clips = [
        TestClip(id, load_clip(clip, ()), score)
        for (id, clip), score in zip(pinned.items(), target[all_rows].tolist(), strict=True)
    ]
    detector = (
        FunctionDetector(options.detector)
        if callable(options.detector)
        else CommandDetector(
            options.detector,
            dict(zip(pinned, chosen.values("label"), strict=True)),
            options.timeout,
            options.environment,
        )
    )

    def launch(trials: Sequence[Trial]) -> Floats:
        stage = f"Launch {search.launches + 1} of at most {options.max_launches}"
        stage += f": scoring {pluralize(len(trials), 'clip')}"
        options.progress(stage, search.evaluations, options.max_evaluations)
        return detector(trials)

    known = side.pin.transform.steps if side.pin.transform else ()
    finite = target[np.isfinite(target)]
    search = Search(
        clips[: len(rows) : 2],
        clips[1 : len(rows) : 2],
        clips[len(rows) :],
        _candidates(clips, known, options.rate),
        launch,
        noise_limit_among(target[rows], finite),
        float(target[rows].std()),
    )
    try:
        matches, nearest = search.run(options.max_evaluations, options.max_launches)
    except UnsteadyScoresError as error:
        id, first, second = error.args
        raise detector.error(
            f"gave the same audio of the clip {id!r} two scores, {first:.6g} and {second:.6g}, so "
            "its scores cannot tell loaders apart. Turn off dropout, random crops and padding to "
            "the longest clip of a batch"
        ) from None
    best = matches[0] if matches else nearest
    is_new = bool(matches) and matches[0].chain != known
    experiment = Experiment(
        status="found" if matches else "not found",
        launches=search.launches,
        searched=tuple(search.searched),
        held_out=tuple(search.held_out),
        nearest=format_chain(best.chain) if best else None,
        residual=round_up(best.peak) if best else None,
        command=_pin_command(side.name, matches[0].chain) if is_new else None,
    )
    return LoaderResult(
        experiment, [format_chain(fit.chain) for fit in matches], search.evaluations
    )


def _candidates(clips: Sequence[TestClip], known: Chain, rate: int | None) -> Candidates:
    known = tuple(step for step in known if not isinstance(step, Mel))
    return Candidates(
        rate or rate_after(known) or USUAL_RATE,
        {clip.sound.rate for clip in clips},
        {clip.sound.samples.shape[1] for clip in clips},
        strict=rate is not None,
        known=known,
    )


def _pin_command(name: str, chain: Chain) -> str:
    transform = format_chain(chain) or "none"
    reason = "Use their loader"
    return manilock_command("pin", name, "--transform", transform, "--update", "--reason", reason)
