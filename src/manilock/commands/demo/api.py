"""`demo`: a first run on synthetic audio, with no download."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from msgspec.structs import replace

from manilock.commands.demo.synthetic import RATE, harmonicity, synthesize
from manilock.commands.diff.api import diff
from manilock.commands.explain.api import explain
from manilock.commands.load import load
from manilock.commands.pin.api import pin
from manilock.commands.shared.arguments import PathLike
from manilock.commands.shared.outputs import (
    check_destination,
    require_replaceable,
    resolve_output_file,
    write_output,
)
from manilock.commands.verify.api import verify
from manilock.errors import UsageError
from manilock.model.paths import is_ignored
from manilock.model.recipe import Recipe
from manilock.model.runtime import Progress
from manilock.project.atomic import write_errors
from manilock.project.project import Project
from manilock.project.recipes import find_recipe
from manilock.results.diff import Comparison, Demo
from manilock.text import truncated_list

_MARKER_FILE = ".manilock/demo"
_RENDITIONS = ("original", "converted")
_FOLDERS = {
    "": "VCTK_BONAFIDE",
    "GradTTS": "GradTTS",
    "NaturalSpeech2": "NaturalSpeech2",
    "StyleTTS2": "StyleTTS2",
    "matcha": "MatchaTTS",
    "pflow": "PflowTTS",
}
_PITCH = {"p227": 110, "p228": 200}
_SENTENCES = 10
_REGENERATED = "matcha"
# The fakes are breathier than the real voices, except for the generator that was run again.
_BREATH, _FAKE_BREATH = 0.02, 0.06


def demo(
    folder: PathLike = "manilock-demo", *, jobs: int | None = None, progress: Progress | None = None
) -> Demo:
    """Build two small DFADD-shaped renditions in `folder`, then pin, verify, score and explain.

    Args:
        folder: A new or empty folder, or that of an earlier demo. It becomes a project.
        jobs: The number of worker processes. By default it is the CPUs allotted to this process.
        progress: Called with the current stage, the amount done and the total.

    Returns:
        The results of `pin`, `verify`, `diff` and `explain`.

    Raises:
        UsageError: The folder holds files that the demo did not make.
    """
    root = Path(folder).expanduser().absolute()
    with write_errors(root):
        _clear(root)
        _write_renditions(root / "data")
    dfadd = find_recipe("dfadd")
    assert dfadd
    # DFADD's way of naming files, under another name: this audio is not DFADD.
    recipe = Recipe(name="synthetic", rules=dfadd.rules)
    pins = tuple(
        pin(
            f"demo@{name}",
            root / "data" / name,
            recipe=recipe,
            project=root,
            jobs=jobs,
            progress=progress,
        )
        for name in _RENDITIONS
    )
    verification = verify(project=root, jobs=jobs, progress=progress)
    scores = [_write_scores(result.name, root) for result in pins]
    comparison = diff(
        *(result.name for result in pins),
        scores=scores,
        html=root / "report.html",
        project=root,
        jobs=jobs,
        progress=progress,
    )
    assert isinstance(comparison, Comparison)
    return Demo(
        folder=str(root),
        pins=pins,
        verify=verification,
        diff=replace(comparison, breakdown=(), plots=None),
        explain=explain(pins[0].name, *scores, project=root),
    )


def _write_scores(name: str, root: Path) -> Path:
    """Score a pin's clips as a user's script would, and return the file."""
    project = Project(root)
    file = resolve_output_file(root / f"{name.partition('@')[2]}.txt", (), project)
    clips = load(name, project=root)
    lines = (f"{clip.id} {harmonicity(clip.audio, clip.rate):.6f}\n" for clip in clips)
    data = "".join(lines).encode()
    require_replaceable(file, project, "scores", None, data)
    write_output(file, data, project, "scores")
    return file


def _clear(root: Path) -> None:
    """Make room, by removing what an earlier demo made and nothing else."""
    if not (root / _MARKER_FILE).exists():
        if root.exists() and any(root.iterdir()):
            raise UsageError(f"{root} is not empty. Name a new folder: manilock demo FOLDER")
        check_destination(root, Project.find(None))
    project = Project(root)
    require_replaceable(root / "report.html", project, "page", None)
    demo_files = {
        project.local.safe_path(file)
        for clip in _clips()
        for file in _clip_files(root / "data", *clip)
    }
    existing = (file for name in _RENDITIONS for file in (root / "data" / name).rglob("*"))
    if others := [
        str(file)
        for file in existing
        if file not in demo_files and not (file.is_dir() or is_ignored(file.name))
    ]:
        raise UsageError(
            f"The demo did not make {truncated_list(sorted(others))}, which lies among its data. "
            "Move that away, or name a new folder: manilock demo FOLDER"
        )
    (root / _MARKER_FILE).parent.mkdir(parents=True, exist_ok=True)
    (root / _MARKER_FILE).touch()
    with project.edit_pins() as pins:
        for name in _RENDITIONS:
            pins.pop(f"demo@{name}", None)
    for file in demo_files:
        file.unlink(missing_ok=True)


def _clip_files(data: Path, attack: str, speaker: str, stem: str) -> tuple[Path, Path]:
    """Return a clip's file in each of the two renditions."""
    original = data / "original" / f"DATASET_{_FOLDERS[attack]}" / "test" / f"{stem}.flac"
    return original, data / "converted" / f"{stem}.wav"


def _clips() -> Iterator[tuple[str, str, str]]:
    """Yield each clip's attack, speaker and file stem."""
    for attack in _FOLDERS:
        for speaker in _PITCH:
            for number in range(1, _SENTENCES + 1):
                yield attack, speaker, f"{speaker}_{number:03}_{attack}".rstrip("_")


def _write_renditions(data: Path) -> None:
    """Write the authors' layout in FLAC, and a flat folder of WAV with one generator run again."""
    for words, (attack, speaker, stem) in enumerate(_clips()):
        for take, file in enumerate(_clip_files(data, attack, speaker, stem)):
            voice_take = take if attack == _REGENERATED else 0
            breath = _FAKE_BREATH if attack and not voice_take else _BREATH
            samples = synthesize(words, voice_take, _PITCH[speaker], breath)
            file.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(file, np.round(samples * 32767).astype(np.int16), RATE)
