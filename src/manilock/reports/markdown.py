"""A diff as Markdown that fits a pull request at any corpus size."""

import re
from collections.abc import Iterable, Iterator, Sequence

from manilock.model.lock import short_hash
from manilock.model.scores import ScoreGap
from manilock.reports import score_plots, text_plots
from manilock.reports.clip_lines import clip_row, what_was_compared, with_pin_name
from manilock.reports.examples import pick_examples
from manilock.reports.outline import (
    KINDS,
    breakdowns,
    conflicts,
    count_kind,
    findings,
    value_filter,
    without_local_paths,
)
from manilock.results.diff import Comparison
from manilock.text import pluralize

_MAX_LINES, _LONGEST_TEXT = 20, 400
_VERDICTS = {
    "same": "are the same",
    "different": "differ",
    "not established": "could not be fully compared",
}
# An underscore inside a word is plain already, and ids are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)([.)] )")
# A forge makes links, mentions and emoji of these even when they are escaped, but not in code.
_LINKED = re.compile(r"(\S*(?:@|://|www\.|#\d|:[a-z_+-]+:)\S*?)(?=[.,;]?(?:\s|$))")


def markdown(result: Comparison) -> Iterator[str]:
    """Yield the lines. The breakdown and plots are there if the result is `detailed`."""
    result = without_local_paths(result)
    writer = _Writer(result)
    yield from writer.summary()
    if result.scores:
        yield from writer.scores(result.scores)
    yield from writer.details()


def escape_markdown(text: str) -> str:
    """Return Markdown that shows `text` as it is, in a paragraph or a table's cell."""
    joined = "".join(
        _code(piece) if index % 2 else _MARKUP.sub(r"\\\g<0>", piece)
        for index, piece in enumerate(_LINKED.split(text))
    )
    return _NUMBERED.sub(r"\1\\\2", joined)


def _code(word: str) -> str:
    # A bar would end a table's cell, and outside a table its escape would show.
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    pad = " " * (len(fence) > 1)
    return r"\|".join(part and f"{fence}{pad}{part}{pad}{fence}" for part in word.split("|"))


class _Writer:
    def __init__(self, result: Comparison) -> None:
        self.result, self.shown = result, value_filter(result)

    def text(self, text: str) -> str:
        text = self.shown(text).strip()
        return escape_markdown(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…")

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[str]], numbers: int = 0
    ) -> Iterator[str]:
        """The last `numbers` columns hold our own figures."""
        words = len(header) - numbers
        yield ""
        yield f"| {' | '.join(header)} |"
        yield "|" + "---|" * words + "--:|" * numbers
        for row in rows:
            yield f"| {' | '.join([*map(self.text, row[:words]), *row[words:]])} |"

    def warnings(self, warnings: Sequence[str]) -> Iterator[str]:
        for warning in warnings[:_MAX_LINES]:
            yield from ("", f"> **Warning:** {self.text(warning)}")

    def scores(self, gap: ScoreGap) -> Iterator[str]:
        yield from ("", "### Scores", "", f"**{self.text(gap.conclusion)}**")
        yield from self.warnings(gap.warnings)
        yield from _block(text_plots.waterfall_lines(score_plots.waterfall(gap)))
        yield from ("", " ".join(map(self.text, score_plots.plot_notes(gap))))
        for name, shares in (("attack", gap.audio_by_attack), ("cause", gap.audio_by_cause)):
            if gap.part_clips.get("audio"):
                rows = ([s.name, f"{s.clips:,}", f"{s.points:+.2f}"] for s in shares)
                yield from self.table([f"The audio part, by {name}", "Clips", "Points"], rows, 2)
        if gap.moved:
            yield from self.table(
                ["Moved most", "Attack", "Audio", "On A", "On B"],
                (
                    [m.b, m.attack, m.audio, f"{m.score_a:.5g}", f"{m.score_b:.5g}"]
                    for m in gap.moved
                ),
                numbers=2,
            )
        if plots := self.result.plots:
            yield from _folded("DET plot", text_plots.det_lines(plots, score_plots.DetAxis(gap)))
            if plots.span:
                yield from _folded("Score against score", text_plots.scatter_lines(plots))

    def summary(self) -> Iterator[str]:
        result = self.result
        verdict = _VERDICTS[result.status]
        if result.same:
            verdict += f" ({self.text(what_was_compared(result).replace('C', 'c', 1))})"
        yield f"## {self.text(result.a.name)} and {self.text(result.b.name)} {verdict}"
        for line in conflicts(result):
            yield from ("", f"> {self.text(line)}")
        yield ""
        lines = [self.text(text) for _, text in findings(result)]
        yield f"- **{lines[0]}.**"
        yield from (f"- {line}." for line in lines[1:_MAX_LINES])
        if len(lines) > _MAX_LINES:
            yield f"- And {pluralize(len(lines) - _MAX_LINES, 'more finding')}."
        for text in result.unchecked[:_MAX_LINES]:
            yield from ("", f"> **Not compared:** {self.text(text)}")
        yield from self.warnings(result.warnings)
        yield from self.table(
            ["Side", "Name", "Digest", "Version", "Clips"],
            (
                [
                    letter,
                    s.name,
                    short_hash(s.digest or ""),
                    short_hash(s.version or ""),
                    f"{s.clips:,}",
                ]
                for letter, s in (("A", result.a), ("B", result.b))
            ),
            numbers=1,
        )

    def details(self) -> Iterator[str]:
        result = self.result
        for part in breakdowns(result):
            yield from ("", f"### By {part.title}")
            rows = (
                [
                    group.value or part.nameless,
                    f"{group.clips:,}",
                    *(f"{n:,}" if (n := count_kind(group, kind)) else "" for kind in part.columns),
                ]
                for group in part.groups
            )
            header = [part.title.capitalize(), "Clips", *part.columns]
            yield from self.table(header, rows, len(header) - 1)
            if part.more:
                yield from ("", f"And {pluralize(part.more, 'more value')}.")
        if clips := result.clips:
            chosen = clips if len(clips) <= _MAX_LINES else pick_examples(clips, KINDS, _MAX_LINES)
            yield from ("", f"### {_some(len(chosen), len(clips), 'Clips')}")
            yield from self.table(["Change", "Clip", "Detail"], map(clip_row, chosen))
        if files := result.files[:_MAX_LINES]:
            yield from ("", f"### {_some(len(files), len(result.files), 'Other files')}")
            yield from self.table(
                ["Change", "File"],
                ([file.change, with_pin_name(file.pin, file.path)] for file in files),
            )
        for note in result.notes[:_MAX_LINES]:
            yield from ("", self.text(note))


def _block(lines: Iterable[str]) -> list[str]:
    return ["", "```text", *lines, "```"]


def _folded(title: str, lines: Iterable[str]) -> list[str]:
    return ["", f"<details><summary>{title}</summary>", *_block(lines), "", "</details>"]


def _some(shown: int, total: int, title: str) -> str:
    return title if shown == total else f"{title} ({shown:,} of {total:,})"
