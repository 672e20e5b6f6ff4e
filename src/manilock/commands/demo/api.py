"""`demo`: a first run on synthetic sound, with no download."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from manilock.commands.diff.api import diff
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

_MARK = ".manilock/demo"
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
# The fakes are breathier than the real voices, but for the generator that was run again.
_BREATH, _FAKE_BREATH = 0.02, 0.06


def demo(
    folder: PathLike = "manilock-demo", *, jobs: int | None = None, progress: Progress | None = None
) -> Demo:
    """Build two small DFADD-shaped renditions in `folder`, then pin, verify, score and compare."""
    root = Path(folder).expanduser().absolute()
    with write_errors(root):
        _clear(root)
        _write_renditions(root / "data")
    dfadd = find_recipe("dfadd")
    assert dfadd
    # DFADD's way of naming files, under another name: this sound is not DFADD.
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
    checked = verify(project=root, jobs=jobs, progress=progress)
    scores = [_score(made.name, root) for made in pins]
    compared = diff(
        *(made.name for made in pins),
        scores=scores,
        html=root / "report.html",
        project=root,
        jobs=jobs,
        progress=progress,
    )
    assert isinstance(compared, Comparison)
    return Demo(
        folder=str(root),
        pins=pins,
        verify=checked,
        diff=replace(compared, breakdown=(), plots=None),
    )


def _score(name: str, root: Path) -> Path:
    """Score a pin's clips as a user's script would, and return the file."""
    from manilock.commands.demo.synthetic import harmonicity

    project = Project(root)
    file = resolve_output_file(root / f"{name.partition('@')[2]}.txt", (), project)
    lines = (f"{c.id} {harmonicity(c.audio, c.rate):.6f}\n" for c in load(name, project=root))
    data = "".join(lines).encode()
    require_replaceable(file, project, "scores", None, data)
    write_output(file, data, project, "scores")
    return file


def _clear(root: Path) -> None:
    """Make room, by removing what an earlier demo made and nothing else."""
    if not (root / _MARK).exists():
        if root.exists() and any(root.iterdir()):
            raise UsageError(f"{root} is not empty. Name a new folder: manilock demo FOLDER")
        check_destination(root, Project.find(None))
    project = Project(root)
    require_replaceable(root / "report.html", project, "page", None)
    ours = {project.local.own(file) for clip in _clips() for file in _files(root / "data", *clip)}
    there = (file for name in _RENDITIONS for file in (root / "data" / name).rglob("*"))
    if others := [
        str(f) for f in there if f not in ours and not (f.is_dir() or is_ignored(f.name))
    ]:
        raise UsageError(
            f"The demo did not make {truncated_list(sorted(others))}, which lies among its "
            "data. Move that "
            "away, or name a new folder: manilock demo FOLDER"
        )
    (root / _MARK).parent.mkdir(parents=True, exist_ok=True)
    (root / _MARK).touch()
    with project.edit_pins() as pins:
        for name in _RENDITIONS:
            pins.pop(f"demo@{name}", None)
    for file in ours:
        file.unlink(missing_ok=True)


def _files(data: Path, attack: str, speaker: str, stem: str) -> tuple[Path, Path]:
    original = data / "original" / f"DATASET_{_FOLDERS[attack]}" / "test" / f"{stem}.flac"
    return original, data / "converted" / f"{stem}.wav"


def _clips() -> Iterator[tuple[str, str, str]]:
    for attack in _FOLDERS:
        for speaker in _PITCH:
            for number in range(1, _SENTENCES + 1):
                yield attack, speaker, f"{speaker}_{number:03}_{attack}".rstrip("_")


def _write_renditions(data: Path) -> None:
    """Write the authors' layout in FLAC, and a flat folder of WAV with one generator run again."""
    import numpy as np
    import soundfile

    from manilock.commands.demo.synthetic import RATE, synthesize

    for words, (attack, speaker, stem) in enumerate(_clips()):
        for take, file in enumerate(_files(data, attack, speaker, stem)):
            again = take if attack == _REGENERATED else 0
            breath = _FAKE_BREATH if attack and not again else _BREATH
            sound = synthesize(words, again, _PITCH[speaker], breath)
            file.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(file, np.round(sound * 32767).astype(np.int16), RATE)
