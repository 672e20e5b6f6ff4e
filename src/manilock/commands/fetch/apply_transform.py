"""`fetch --apply`: write a pin's transformed audio, and pin it as a new rendition."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.export.protocols import clips_csv
from manilock.commands.pin.create import create_pin
from manilock.commands.pin.options import PinRequest
from manilock.commands.shared.rights import clip_rights
from manilock.containers.folder import list_folder
from manilock.errors import UsageError
from manilock.model.location import Location
from manilock.model.lock import Pin, check_name
from manilock.model.manifest import SEGMENT_COLUMNS, Manifest
from manilock.model.paths import OWN_FILES, is_ignored
from manilock.model.rules import Options
from manilock.model.selection import Selection
from manilock.project.atomic import write_atomic
from manilock.project.project import Project
from manilock.results.pins import PinResult
from manilock.scan.locate import locate_clips
from manilock.scan.transformed_audio import wav_path, write_clips
from manilock.scan.workers import Workers
from manilock.text import truncated_list

_PROTOCOL = "clips.csv"


class TransformedPin:
    """The new pin to make. Its name and folder are checked before any audio is fetched."""

    def __init__(
        self, project: Project, name: str, pin: Pin, folder: str, new_name: str | None
    ) -> None:
        if not pin.transform:
            raise UsageError(
                f"Pin '{name}' has no transform to apply. Give it one with `pin --transform`."
            )
        self._project, self._name, self._pin, self._folder = project, name, pin, folder
        self._chain = str(pin.transform)
        self._new_name = check_name(new_name or name + ("-applied" if "@" in name else "@applied"))
        existing = project.lock().pins.get(self._new_name)
        if existing and existing.origin.get("parent_version") != pin.version:
            raise UsageError(f"There is a pin '{self._new_name}' already. Name another with --as.")
        self._manifest = project.manifest(pin)
        files = list_folder(folder).files if os.path.isdir(folder) else []
        expected = {_PROTOCOL, *map(wav_path, self._manifest.clips["id"].to_pylist())}
        strays = (file.path for file in files if file.path not in expected)
        if others := [
            path for path in strays if not is_ignored(path) and not OWN_FILES.search(path)
        ]:
            raise UsageError(
                f"{folder} holds other files: {truncated_list(others)}. Name an empty folder."
            )

    def create(self, location: Location, condition: str | None, workers: Workers) -> PinResult:
        """Transform the clips at `location`, write them with a protocol, and pin the folder."""
        files = locate_clips(self._pin, self._manifest, location)
        paths = write_clips(self._pin, self._manifest, files, self._folder, workers)
        protocol = Path(self._folder, _PROTOCOL)
        table = self._protocol_table(list(paths.values()), condition)
        if protocol.exists() and protocol.read_bytes() != table:
            raise UsageError(f"{protocol} exists, and holds something else. Name an empty folder.")
        write_atomic(protocol, table)
        request = PinRequest(
            name=self._new_name,
            source=self._folder,
            recipe=False,
            protocols=(str(protocol),),
            options=Options(),
            selection=Selection(),
        )
        origin = {"parent": self._name, "parent_version": self._pin.version, "chain": self._chain}
        return create_pin(
            request, f"{self._name} after its transform", self._project, workers, origin
        )

    def _protocol_table(self, paths: list[str], condition: str | None) -> bytes:
        """Return the parent's fields as a protocol of the new files, with the parent's ids."""
        clips = self._manifest.clips
        replaced = {
            "path": pa.array(paths, pa.string()),
            "sha256": pa.nulls(len(clips), pa.string()),
            **dict.fromkeys(SEGMENT_COLUMNS, pa.nulls(len(clips), pa.int64())),
            # The new pin has no recipe to take a licence from.
            "licence": pc.if_else(
                pc.is_null(clips["consent"]),
                clip_rights(self._pin, self._manifest),
                clips["licence"],
            ),
            "condition": pa.repeat(condition, len(clips)) if condition else clips["condition"],
        }
        for column, values in replaced.items():
            clips = clips.set_column(clips.column_names.index(column), column, values)
        return clips_csv(Manifest(clips))
