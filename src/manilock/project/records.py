"""`runs/`: one file for each record, so that jobs and branches never collide."""

import re
from functools import cached_property
from typing import Literal

from manilock.errors import ProjectError, UsageError
from manilock.model.records import (
    CLAIM_ID,
    FOLDER,
    RUN_ID,
    AnyRecord,
    ClaimRecord,
    ExplanationRecord,
    RunRecord,
    Withdrawal,
    parse_record,
    record_path,
    serialize_record,
)
from manilock.project.project import Project
from manilock.text import pluralize, truncated_list

_MAX_BYTES = 16 << 20
_IDS = {"run": re.compile(RUN_ID), "claim": re.compile(CLAIM_ID)}


class Records:
    """A project's records.

    A damaged record is an error, unless the caller gives a list for `problems`. The error's message
    is then added to that list, and the record is skipped.
    """

    def __init__(self, project: Project, problems: list[str] | None = None) -> None:
        self.project, self._problems = project, problems

    def write(self, record: AnyRecord) -> AnyRecord:
        """Write a record, and return it as it will be read."""
        data = serialize_record(record)
        self.project.local.write(self.project.root / record_path(record.id), data)
        return parse_record(data, record.id)

    def read(self, id: str) -> AnyRecord:
        return parse_record(self.project.read(record_path(id), _MAX_BYTES), id)

    def ids(self, kind: Literal["run", "claim"]) -> list[str]:
        files = (self.project.root / FOLDER).glob(f"{kind}-*.json")
        return sorted(file.stem for file in files if _IDS[kind].fullmatch(file.stem))

    def runs(self) -> list[RunRecord]:
        """Return every run, oldest first."""
        return [record for record in self._all("run") if isinstance(record, RunRecord)]

    def writers(self, sha256: str) -> list[RunRecord]:
        """Return the runs that wrote a file with this hash, newest first."""
        return [run for run in reversed(self._runs) if run.wrote(sha256)]

    @cached_property
    def _runs(self) -> list[RunRecord]:
        return self.runs()

    def claims(self) -> list[ClaimRecord | Withdrawal]:
        """Return every claim and withdrawal, oldest first."""
        return [r for r in self._all("claim") if isinstance(r, ClaimRecord | Withdrawal)]

    def explanations(self) -> list[ExplanationRecord]:
        """Return the explanations that were not withdrawn, newest first."""
        records = self._all("claim")
        withdrawn = {record.withdraws for record in records if isinstance(record, Withdrawal)}
        return [
            record
            for record in reversed(records)
            if isinstance(record, ExplanationRecord) and record.id not in withdrawn
        ]

    def run(self, text: str) -> RunRecord:
        """Return the run that `text` names: its id, either end of that, its file or `last[~N]`."""
        if (back := steps_back(text)) is not None:
            if back < len(runs := self.runs()):
                return runs[-1 - back]
            raise UsageError(
                f"There is no run {text}: the project has {pluralize(len(runs), 'run')}. "
                "Record one with `manilock run -- COMMAND`."
            )
        record = self.read(resolve_id(text, self.ids("run"), "run"))
        assert isinstance(record, RunRecord)
        return record

    def _all(self, kind: Literal["run", "claim"]) -> list[AnyRecord]:
        records = []
        for id in self.ids(kind):
            try:
                records.append(self.read(id))
            except ProjectError as error:
                if self._problems is None:
                    raise
                if str(error) not in self._problems:
                    self._problems.append(str(error))
        return sorted(records, key=lambda record: record.date)


def steps_back(text: str) -> int | None:
    """Return N for `last~N`, 0 for `last`, and None for any other text."""
    match = re.fullmatch(r"last(?:~([0-9]{1,9}))?", text)
    return int(match[1] or 0) if match else None


def matching_ids(text: str, ids: list[str]) -> list[str]:
    """Return the ids that start with `text`, or whose random part does. `text` may be a path."""
    name = re.split(r"[/\\]", text)[-1].removesuffix(".json")
    if len(name) < 6:
        return []
    return [id for id in ids if id.startswith(name) or id.rpartition("-")[2].startswith(name)]


def resolve_id(text: str, ids: list[str], noun: str) -> str:
    """Return the one id that `text` matches. `noun` is "run" or "claim", for errors."""
    matches = matching_ids(text, ids)
    if not matches:
        raise UsageError(f"There is no {noun} '{text}'. `manilock show` lists them.")
    if len(matches) > 1:
        raise UsageError(
            f"'{text}' matches more than one {noun}. Give one of: {truncated_list(matches)}."
        )
    return matches[0]
