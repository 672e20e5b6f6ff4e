"""Find how B's clips were made from A's: search on a sample, then replay on all the others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

import pyarrow as pa

from manilock.audio.compare.waveforms import Waveform, compare_waveforms
from manilock.audio.verdict import AudioVerdict
from manilock.commands.diff.clips import ClipColumns
from manilock.commands.diff.conversions.replay import Chain, Match, Replay
from manilock.commands.diff.conversions.resampled import verdict_if_resampled
from manilock.commands.diff.conversions.sample import choose_sample, spread
from manilock.commands.diff.conversions.search import largest_first, search_chains
from manilock.commands.diff.pair import Pair, Pairing, RowPair, unchanged_rows
from manilock.commands.diff.summary import NEARLY_ALL, describe_conversion
from manilock.containers.base import FileRef
from manilock.results.diff import Conversion, Sizes
from manilock.scan.clip_audio import PinnedFile, pinned_files
from manilock.scan.clip_pairs import map_clip_pairs
from manilock.scan.workers import Workers
from manilock.transforms.decode import PinnedAudio
from manilock.transforms.equality import Chains, are_equal_after
from manilock.transforms.parse import format_chain
from manilock.transforms.sound import Sound

_ROUNDS = 4
# The work that may go into pairs that lead nowhere, in samples computed: outright, and per pair.
_SPARE_WORK, _SPARE_WORK_PER_PAIR = 300_000_000, 100_000
# A chain that fits only one or two clips is reported only among this few changes.
_FEW_PAIRS = 4
# A chain must reproduce this share of the altered clips that the larger chains leave. Fewer can
# agree by chance, as where each clip has a gain of its own.
_MIN_SHARE = 0.02
_UNCHANGED_TRIED, _MIN_UNCHANGED_REPLAYED = 8, 1_000
_NEVER_REPLAYED = {"lossy", "noise", "cut"}

T = TypeVar("T")


class ConversionFinder:
    """Compares pairs of rows by waveform, and replays chains on them while they are decoded."""

    def __init__(
        self,
        a: ClipColumns,
        b: ClipColumns,
        refs: Sequence[Mapping[str, FileRef]],
        workers: Workers,
        transforms: Chains | None,
    ) -> None:
        self._a, self._b, self._refs, self._workers = a, b, refs, workers
        self._transforms = transforms
        #: For each pair that has been compared, whether it is equal after the pins' transforms.
        self.same_after_transform: dict[RowPair, bool] = {}
        self._chains: list[Chain] = []
        self._sample: dict[RowPair, Replay | None] = {}
        #: For each chain, the pairs that it reproduces, and whether it does so bit for bit.
        self._matches: dict[Chain, dict[RowPair, bool]] = {}

    def search(self, pairs: Sequence[RowPair]) -> list[Chain]:
        """Search on a sample of `pairs`, and return the chains that are new."""
        unseen = [pair for pair in pairs if pair not in self._sample]
        if not (fresh := choose_sample(self._a, self._b, unseen)):
            return []
        self._sample |= zip(fresh, self._map(_as_replay, fresh, "Sampling"), strict=True)
        # The earlier samples let a new chain take the place of a narrower one.
        replays = [
            replay
            for pair, replay in self._sample.items()
            if replay and (pair in fresh or replay.first_match(self._chains))
        ]
        spare_work = _SPARE_WORK + _SPARE_WORK_PER_PAIR * len(pairs)
        covers = search_chains(replays, self._chains, spare_work)
        least = 1 if len(self._sample) <= _FEW_PAIRS else 2
        new = [c for c, cover in covers.items() if len(cover) >= least and c not in self._chains]
        self._chains = [*new, *self._chains]
        return new

    def compare(self, pairs: Sequence[RowPair]) -> list[AudioVerdict | None]:
        """Return a verdict for each pair, or None where its audio is not available."""
        work = partial(_compare_and_match, self._chains, self._transforms)
        outcomes = self._map(work, pairs, "Comparing")
        if self._transforms:
            found = zip(pairs, outcomes, strict=True)
            self.same_after_transform |= {rows: outcome[2] for rows, outcome in found if outcome}
        self._record(pairs, [outcome and outcome[1] for outcome in outcomes])
        return [outcome and outcome[0] for outcome in outcomes]

    def finish(self, pairing: Pairing) -> tuple[Conversion, ...]:
        """Search among the pairs that no chain reproduces yet, and return the conversions.

        A pair that a chain reproduces becomes `altered`, whatever its waveforms suggested.
        """
        changed = {
            (pair.a, pair.b): pair
            for pair in pairing.pairs
            if pair.audio in ("altered", "unknown", "replaced")
        }
        self._search_the_rest(changed)
        conversions: list[Conversion] = []
        # A clip that is damaged or too short to compare does not count against a chain.
        comparable = {rows for rows, pair in changed.items() if pair.audio != "unknown"}
        for chain, matches in list(self._worth_reporting(changed)):
            text = format_chain(chain)
            for rows in matches:
                _mark_reproduced(changed[rows], text)
            if len(matches) >= NEARLY_ALL * len(comparable | matches.keys()) and not conversions:
                matches |= self._unchanged_matches(chain, pairing, len(changed))
            conversions.append(describe_conversion(self._a, self._b, text, matches))
        return tuple(conversions)

    def _search_the_rest(self, changed: Mapping[RowPair, Pair]) -> None:
        """Search again for as long as the last search has explained more clips."""
        explained: set[RowPair] = set()
        for number in range(1, _ROUNDS):
            before = len(explained)
            explained = {rows for _, matches in self._worth_reporting(changed) for rows in matches}
            left = [rows for rows in changed if rows not in explained]
            if len(explained) <= before:
                left = self._overlooked(changed) if number == 1 else []
            if not (new := self.search(left)):
                return
            examples = filter(None, map(self._sample.get, explained))
            is_wider = any(replay.first_match(new) for replay in examples)
            self._replay(new, list(changed) if is_wider else left)

    def _overlooked(self, changed: Mapping[RowPair, Pair]) -> list[RowPair]:
        """Return the pairs that look convertible, unless the first search was mostly on those.

        It came before the comparison, and before renamed clips were paired.
        """
        likely = [
            rows
            for rows, pair in changed.items()
            if pair.audio == "altered" and _NEVER_REPLAYED.isdisjoint(pair.causes)
        ]
        return likely if 2 * len(self._sample.keys() & likely) <= len(self._sample) else []

    def _worth_reporting(
        self, changed: Mapping[RowPair, Pair]
    ) -> Iterator[tuple[Chain, dict[RowPair, bool]]]:
        """Yield each chain that reproduces enough of the pairs, with those that it is given."""
        covers = {chain: matches.keys() & changed for chain, matches in self._matches.items()}
        left = sum(pair.audio == "altered" for pair in changed.values())
        for chain, cover in largest_first(covers).items():
            least = 1 if len(changed) <= _FEW_PAIRS else 2 if left <= _FEW_PAIRS else 3
            if len(cover) >= max(_MIN_SHARE * left, least):
                yield chain, {rows: self._matches[chain][rows] for rows in cover}
                left -= len(cover)

    def _unchanged_matches(
        self, chain: Chain, pairing: Pairing, changed: int
    ) -> dict[RowPair, bool]:
        """Return the pairs with equal samples, if the chain reproduces every one of them too.

        That is so where a corpus was resampled, and some clips had the new rate already.
        """
        equal = [(p.a, p.b) for p in pairing.pairs if p.audio in ("identical", "repacked")]
        if len(equal) + pairing.unchanged > max(_MIN_UNCHANGED_REPLAYED, 4 * changed):
            return {}
        pairs = sorted({*equal, *unchanged_rows(self._a, self._b)})
        for tried in spread(pairs, _UNCHANGED_TRIED), pairs:
            self._replay([chain], [rows for rows in tried if rows not in self._matches[chain]])
            if not all(rows in self._matches[chain] for rows in tried):
                return {}
        return {rows: self._matches[chain][rows] for rows in pairs}

    def _replay(self, chains: Sequence[Chain], pairs: Sequence[RowPair]) -> None:
        self._record(pairs, self._map(partial(_match, chains), pairs, "Replaying"))

    def _record(self, pairs: Sequence[RowPair], matches: Sequence[Match | None]) -> None:
        for rows, match in zip(pairs, matches, strict=True):
            if match:
                self._matches.setdefault(match.chain, {})[rows] = match.exact

    def _map(
        self, work: Callable[[Waveform, Waveform], T], pairs: Sequence[RowPair], stage: str
    ) -> list[T | None]:
        if not pairs:
            return []
        sides = map(_files, (self._a, self._b), zip(*pairs, strict=True), self._refs)
        return map_clip_pairs(work, list(zip(*sides, strict=True)), self._workers, stage)


def _mark_reproduced(pair: Pair, chain: str) -> None:
    """Make a pair `altered`. The chain leaves nothing for `other` to stand for."""
    if pair.audio != "altered":
        pair.audio, pair.causes, pair.sizes = "altered", (), Sizes(evidence="audio")
    if causes := tuple(cause for cause in pair.causes if cause != "other"):
        pair.causes, pair.note = causes, ""
    else:
        pair.causes, pair.note = ("other",), f"reproduced by {chain}"


def _files(
    clips: ClipColumns, rows: Sequence[int], refs: Mapping[str, FileRef]
) -> list[PinnedFile | None]:
    names = "id", "media", "sha256", *PinnedAudio._fields
    table = pa.table({name: clips[name].array for name in names}).take(pa.array(rows))
    kinds = zip(table["id"].to_pylist(), table["media"].to_pylist(), strict=True)
    return pinned_files(table, [refs.get(id) if media == "audio" else None for id, media in kinds])


def _as_replay(a: Waveform, b: Waveform) -> Replay:
    return Replay(Sound(a.samples, a.format.rate), Sound(b.samples, b.format.rate))


def _match(chains: Sequence[Chain], a: Waveform, b: Waveform) -> Match | None:
    return _as_replay(a, b).first_match(chains)


def _compare_and_match(
    chains: Sequence[Chain], transforms: Chains | None, a: Waveform, b: Waveform
) -> tuple[AudioVerdict, Match | None, bool]:
    """Do all that needs a pair's audio, so that each clip is decoded only once."""
    replay = _as_replay(a, b)
    match = replay.first_match(chains)
    verdict = match and verdict_if_resampled(replay, match.chain, a, b)
    is_same = bool(transforms and are_equal_after(transforms, replay.source, replay.target))
    return verdict or compare_waveforms(a, b), match, is_same
