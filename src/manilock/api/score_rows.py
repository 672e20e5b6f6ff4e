"""Reading a score file for one pin, manifest or protocol, and finding each row's clip."""

import msgspec
import numpy as np

from manilock.analysis.eer import Ints
from manilock.api.sides import Opened
from manilock.model.scores import ScoreSettings
from manilock.scan.catalogue import Namer
from manilock.tables.matching import match_rows
from manilock.tables.protocol import ProtocolTable
from manilock.tables.scores import ScoreTable, read_scores


def read_score_rows(
    side: Opened, data: bytes, origin: str, settings: ScoreSettings
) -> tuple[ScoreTable, Ints]:
    """Return the file's rows, and for each the index of its clip in `side`, or -1."""
    table = read_scores(data, origin, settings.column)
    return table, _clips_named(side, table.rows)


def _clips_named(side: Opened, table: ProtocolTable) -> Ints:
    """Return the clip that each row names, or -1."""
    index = {id: row for row, id in enumerate(side.manifest.clips["id"].to_pylist())}
    if side.pin and side.pin.rules.patterns:
        # A recipe knows the names that other renditions give its clips.
        named = Namer(side.pin.rules.patterns)
        names = [
            name if name in index or (id := named(name).get("id", "")) not in index else id
            for name in table.names
        ]
        table = msgspec.structs.replace(table, names=names)
    ids = side.manifest.values("id")
    matches = match_rows(table, side.manifest.values("path"), ids)
    return np.array([index.get(ids[found[0]], -1) if found else -1 for found in matches])
