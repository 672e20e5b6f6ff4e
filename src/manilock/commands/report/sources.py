"""What the names given to `report` select: pins, claims, folders of scores and cited figures."""

import os
from collections.abc import Container, Iterable, Iterator, Sequence

from msgspec.structs import replace

from manilock.commands.claim.api import corpus_name, list_claims
from manilock.commands.gates.evaluation import Evaluation, is_cited
from manilock.commands.report.folder_layout import read_score_folder
from manilock.commands.report.folder_results import (
    corpus_key,
    corpus_recipe,
    find_corpora,
    measure_corpora,
)
from manilock.commands.report.measurement import Measurement
from manilock.commands.report.recorded_results import cited_claims, measure_claims, measure_pin
from manilock.errors import InputError, UsageError
from manilock.model.recipe import Recipe
from manilock.model.splits import split_use
from manilock.project.project import Project
from manilock.project.recipes import built_in_recipes
from manilock.project.records import Records
from manilock.results.gates import Leaderboard
from manilock.results.records import ListedClaim
from manilock.scan.workers import Workers
from manilock.text import truncated_list


class ReportSources:
    """Finds the results that belong in a report."""

    def __init__(self, project: Project, names: Sequence[str], recipes: Sequence[Recipe]) -> None:
        self._project, self._recipes = project, recipes
        records, pins = Records(project), project.lock().pins
        self._pins = {
            name: corpus_name(name, pin) for name, pin in pins.items() if pin.counts.clips
        }
        #: Every claim by its id, with the published ones, and the date of each record.
        self.claims = list_claims(records, [*built_in_recipes(), *recipes])
        self.dates = {record.id: record.date for record in records.claims()}
        self._cited: list[ListedClaim] = []

        claimed = {self._key(claim.corpus) for claim in self.claims.values() if claim.date}
        folders = [name for name in names if name not in pins and self._is_folder(name, claimed)]
        self._folders = [read_score_folder(folder) for folder in dict.fromkeys(folders)]
        self.notes = [note for folder in self._folders for note in folder.notes]
        files = [file for folder in self._folders for file in folder.files]
        rest = [name for name in names if name not in folders]
        #: What an output must not replace.
        self.inputs = [*rest, *(file.path for file in files)]

        pinned = {self._key(corpus) for corpus in self._pins.values()}
        unpinned = (claimed | {self._key(file.corpus) for file in files}) - pinned
        #: The user's recipes, but for those that only unpinned corpora use.
        self.pin_recipes = [recipe for recipe in recipes if self._key(recipe.name) not in unpinned]
        corpora = [n for n in rest if n not in pins and self._is_corpus(n, pinned | unpinned)]
        #: The corpora that were named, directly or by a pin, in that order.
        self.corpora = [self._corpus_name(n) for n in rest if n in self._pins or n in corpora]
        self._wanted = set(map(self._key, self.corpora))
        #: What the gates are to judge: these names, or all pins if it is empty, or None.
        self.pin_names = self._select_pins(rest, corpora)

    def _select_pins(self, names: Sequence[str], corpora: Sequence[str]) -> tuple[str, ...] | None:
        selected = [name for name in names if name not in corpora]
        if selected and not self._pins:
            known = {claim.corpus for claim in self.claims.values() if claim.date}
            known |= {file.corpus for folder in self._folders for file in folder.files}
            raise UsageError(
                f"'{selected[0]}' is not a folder of score files, a pin or a corpus with results. "
                + (f"Use one of: {truncated_list(sorted(known), 14)}." if known else "Check it.")
            )
        keys = set(map(self._key, corpora))
        selected += [pin for pin in self._pins if self._key(pin) in keys]
        return tuple(dict.fromkeys(selected)) if selected or (self._pins and not names) else None

    def measure_folders(self, protocols: Sequence[str], workers: Workers) -> list[Measurement]:
        """Score the files in the folders. It is an error if not one of them gives a figure."""
        if protocols and not self._folders:
            raise UsageError("--protocol gives the labels for a folder of score files. Name one.")
        corpora = find_corpora(self._folders, protocols, self._recipes, self._pins, self._project)
        results = measure_corpora([c for c in corpora if self._is_wanted(c.name)], workers)
        if results and all(result.error for result in results):
            raise InputError(
                f"No score file gives a figure. For {results[0].origin}: {results[0].error}."
            )
        return results

    def measure_claims(self) -> list[Measurement]:
        """Return the standing claims that the gates do not judge."""
        return self._measure(c for c in self._own_claims() if not c.pin or is_cited(c))

    def measure_pin(
        self, evaluation: Evaluation, boards: Sequence[Leaderboard]
    ) -> Iterator[Measurement]:
        """Yield the results on a pin. Scores of training data need a claim to be among them."""
        name = evaluation.name
        if split_use(name) == "train":
            entries = [entry for entry in evaluation.entries if entry.claim]
            if left_out := [entry.name for entry in evaluation.entries if not entry.claim]:
                self.notes.append(
                    f"Pin '{name}' is training data, so the table leaves out the scores of "
                    f"{truncated_list(left_out)} on it. Claim them to show them."
                )
            evaluation = replace(evaluation, entries=entries)
        yield from measure_pin(evaluation, self._pins[name], boards, self.claims)

    def measure_cited(self, texts: Sequence[str], names: Sequence[str]) -> list[Measurement]:
        """Return the recipes' published figures that `texts` name, on these pins and corpora."""
        corpora = set(map(self._key, names)) | self._wanted
        published = [
            claim
            for claim in self.claims.values()
            if not claim.date and self._key(claim.corpus) in corpora
        ]
        self._cited = cited_claims(published, texts)
        return self._measure(self._cited)

    def ended_claims(self) -> list[ListedClaim]:
        """Return the selected claims that were withdrawn or superseded."""
        return [claim for claim in (*self._own_claims(), *self._cited) if claim.ended_by]

    def _own_claims(self) -> Iterator[ListedClaim]:
        for claim in self.claims.values():
            is_other_pin = claim.pin and self.pin_names and claim.pin not in self.pin_names
            if claim.date and self._is_wanted(claim.corpus) and not is_other_pin:
                yield claim

    def _measure(self, claims: Iterable[ListedClaim]) -> list[Measurement]:
        standing = [claim for claim in claims if claim.status == "standing"]
        return list(measure_claims(self._project, standing, self.claims, self._recipes))

    def _is_folder(self, name: str, corpora: Container[str]) -> bool:
        """Tell a folder from a corpus with claims, whose name it may share unless it is a path."""
        is_path = os.path.basename(name) != name
        return os.path.isdir(os.path.expanduser(name)) and (
            is_path or self._key(name) not in corpora
        )

    def _is_corpus(self, name: str, corpora: Container[str]) -> bool:
        """Tell a corpus's name from a file, and from a pin's name with a version or rendition."""
        is_known = self._key(name) in corpora or bool(corpus_recipe(name, self._recipes))
        return is_known and not set(name) & set("@~:/") and not os.path.isfile(name)

    def _corpus_name(self, name: str) -> str:
        recipe = corpus_recipe(name, self._recipes)
        return self._pins.get(name) or (recipe.name if recipe else name)

    def _is_wanted(self, corpus: str) -> bool:
        return not self._wanted or self._key(corpus) in self._wanted

    def _key(self, corpus: str) -> str:
        return corpus_key(self._pins.get(corpus, corpus), self._recipes)
