"""Find how B's clips were made from A's: search on a sample, then replay on all the others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, zip_longest
from typing import TypeVar

from manilock.audio.compare.waveforms import Waveform, compare_waveforms
from manilock.audio.verdict import AudioVerdict
from manilock.commands.diff.clips import ClipColumns
from manilock.commands.diff.conversions.replay import Chain, Match, Replay
from manilock.commands.diff.conversions.search import largest_first, search_chains
from manilock.commands.diff.pair import Pairing, RowPair, unchanged_rows
from manilock.commands.diff.summary import describe_conversion
from manilock.containers.base import FileRef
from manilock.results.diff import Conversion, Sizes
from manilock.scan.clip_audio import PinnedFile, map_clip_pairs
from manilock.scan.workers import Workers
from manilock.transforms.parse import format_chain
from manilock.transforms.sound import Sound

_ROUNDS, _SAMPLE_PAIRS, _MAX_SAMPLE_VALUES = 4, 24, 2**24
# The work that may go into pairs that lead nowhere, in samples computed: outright, and per pair.
_SPARE_WORK, _SPARE_WORK_PER_PAIR = 300_000_000, 100_000
# A chain that was fitted to one clip and fits no other is reported only among this few changes.
_FEW_PAIRS = 4
# A chain must reproduce this share of the clips that the larger chains leave.
_MIN_SHARE = 0.05
_UNCHANGED_TRIED, _MIN_UNCHANGED_REPLAYED = 8, 1_000

T = TypeVar("T")


class ConversionFinder:
    """Compares pairs of rows by waveform, and replays chains on them while they are decoded."""

    def __init__(
        self,
        a: ClipColumns,
        b: ClipColumns,
        refs: Sequence[Mapping[str, FileRef]],
        workers: Workers,
    ) -> None:
        self._a, self._b, self._refs, self._workers = a, b, refs, workers
        self._chains: list[Chain] = []
        self._sample: dict[RowPair, Replay | None] = {}
        #: For each chain, the pairs that it reproduces, and whether it does so bit for bit.
        self._matches: dict[Chain, dict[RowPair, bool]] = {}
        self._is_exhausted = False

    def search(self, pairs: Sequence[RowPair]) -> list[Chain]:
        """Search on a sample of `pairs`, and return the chains that are new."""
        fresh = self._choose_sample([pair for pair in pairs if pair not in self._sample])
        self._sample |= zip(fresh, self._map(_as_replay, fresh, "Sampling"), strict=True)
        # The earlier samples let a new chain take the place of a narrower one.
        replays = [
            replay
            for pair, replay in self._sample.items()
            if replay and (pair in fresh or any(map(replay.reproduces, self._chains)))
        ]
        spare_work = _SPARE_WORK + _SPARE_WORK_PER_PAIR * len(pairs)
        covers = search_chains(replays, self._chains, spare_work) if fresh else {}
        least = 1 if len(self._sample) <= _FEW_PAIRS else 2
        new = [c for c, cover in covers.items() if len(cover) >= least and c not in self._chains]
        self._is_exhausted = bool(fresh) and not new
        self._chains = [*new, *self._chains]
        return new

    def compare(self, pairs: Sequence[RowPair]) -> list[AudioVerdict | None]:
        """Return a verdict for each pair, or None where its audio is not available."""
        outcomes = self._map(partial(_compare_and_match, self._chains), pairs, "Comparing")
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
        for _ in range(_ROUNDS - 1):
            matched = {rows for matches in self._matches.values() for rows in matches}
            left = [rows for rows in changed if rows not in matched]
            # Clips that were paired by their audio came too late for the first search.
            late = [rows for rows in left if self._a["id"][rows[0]] != self._b["id"][rows[1]]]
            if self._is_exhausted:
                left = late if self._sample.keys().isdisjoint(late) else []
            if not (new := self.search(left)):
                break
            wider = any(
                (replay := self._sample[rows]) and any(map(replay.reproduces, new))
                for rows in matched.intersection(self._sample)
            )
            self._replay(new, list(changed) if wider else left)

        conversions = []
        for chain, matches in self._worth_reporting(list(changed)):
            text = format_chain(chain)
            for pair in (changed[rows] for rows in matches if changed[rows].audio != "altered"):
                pair.audio, pair.causes, pair.sizes = "altered", ("other",), Sizes(evidence="audio")
                pair.note = f"reproduced by {text}"
            if len(matches) == len(changed):
                matches |= self._unchanged_matches(chain, pairing, len(changed))
            conversions.append(describe_conversion(self._a, self._b, text, matches))
        return tuple(conversions)

    def _worth_reporting(
        self, changed: Sequence[RowPair]
    ) -> Iterator[tuple[Chain, dict[RowPair, bool]]]:
        covers = {
            chain: {index for index, rows in enumerate(changed) if rows in matches}
            for chain, matches in self._matches.items()
        }
        left = len(changed)
        for chain, cover in largest_first(covers).items():
            if len(cover) >= max(_MIN_SHARE * left, 1 if len(changed) <= _FEW_PAIRS else 2):
                yield chain, {changed[i]: self._matches[chain][changed[i]] for i in sorted(cover)}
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
        for tried in _spread(pairs, _UNCHANGED_TRIED), pairs:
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
        files = [
            (_file(self._a, i, self._refs[0]), _file(self._b, j, self._refs[1])) for i, j in pairs
        ]
        return map_clip_pairs(work, files, self._workers, stage) if files else []

    def _choose_sample(self, pairs: Sequence[RowPair]) -> list[RowPair]:
        """Take pairs from each group that may have been treated in its own way, of all lengths."""
        a, b = self._a, self._b
        columns_a = [list(a[name]) for name in ("rate", "channels", "label", "attack", "split")]
        columns_b = [list(b[name]) for name in ("rate", "channels", "encoding")]
        frames_a, frames_b = list(a["frames"]), list(b["frames"])
        groups: dict[tuple[object, ...], list[RowPair]] = {}
        for i, j in pairs:
            if frames_a[i] and frames_b[j]:
                key = *(column[i] for column in columns_a), *(column[j] for column in columns_b)
                groups.setdefault(key, []).append((i, j))
        largest = sorted(groups.values(), key=len, reverse=True)[: _SAMPLE_PAIRS // 2]
        picks = [
            _spread(sorted(group, key=lambda rows: frames_a[rows[0]]), _SAMPLE_PAIRS)
            for group in largest
        ]
        sample, values = list[RowPair](), 0
        in_turn = (rows for turn in zip_longest(*picks) for rows in turn if rows)
        for i, j in islice(in_turn, _SAMPLE_PAIRS):
            size = frames_a[i] * a["channels"][i] + frames_b[j] * b["channels"][j]
            if len(sample) < 2 or values + size <= _MAX_SAMPLE_VALUES:
                sample.append((i, j))
                values += size
        return sample


def _file(clips: ClipColumns, row: int, refs: Mapping[str, FileRef]) -> PinnedFile | None:
    ref = refs.get(clips["id"][row]) if clips["media"][row] == "audio" else None
    return PinnedFile(ref, clips["sha256"][row]) if ref else None


def _spread(items: Sequence[T], count: int) -> list[T]:
    """Return up to `count` items: the first, the last, and then always those halfway between."""
    last, parts = len(items) - 1, 1
    chosen = dict.fromkeys((0, last) if items else ())
    while len(chosen) < min(count, len(items)):
        parts *= 2
        chosen |= dict.fromkeys(last * part // parts for part in range(1, parts, 2))
    return [items[index] for index in islice(chosen, count)]


def _as_replay(a: Waveform, b: Waveform) -> Replay:
    return Replay(Sound(a.samples, a.format.rate), Sound(b.samples, b.format.rate))


def _match(chains: Sequence[Chain], a: Waveform, b: Waveform) -> Match | None:
    return _as_replay(a, b).first_match(chains)


def _compare_and_match(
    chains: Sequence[Chain], a: Waveform, b: Waveform
) -> tuple[AudioVerdict, Match | None]:
    return compare_waveforms(a, b), _match(chains, a, b)
