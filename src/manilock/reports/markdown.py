"""A diff as Markdown that fits a pull request at any corpus size."""

import re
from collections.abc import Iterable, Iterator, Sequence

from manilock.model.lock import short_hash
from manilock.model.scores import ScoreGap
from manilock.reports import score_plots, text_plots
from manilock.reports.clip_lines import clip_row, describe_compared, with_pin_name
from manilock.reports.examples import pick_examples
from manilock.reports.outline import (
    breakdowns,
    conflict_lines,
    count_kind,
    finding_lines,
    value_sanitizer,
    without_local_paths,
)
from manilock.results.diff import Comparison
from manilock.text import pluralize

_MAX_LINES, _MAX_TEXT_LENGTH = 20, 400
_VERDICTS = {
    "same": "are the same",
    "different": "differ",
    "not established": "could not be fully compared",
}
# An underscore inside a word is plain already, and ids are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)([.)] )")
# A site such as GitHub turns these into links, mentions and emoji, except inside code.
_AUTOLINKED = re.compile(r"(\S*(?:@|://|www\.|#\d|:[a-z_+-]+:)\S*?)(?=[.,;]?(?:\s|$))")


def markdown(result: Comparison) -> Iterator[str]:
    """Yield a diff's lines of Markdown. The breakdown and plots need a `detailed` result."""
    result = without_local_paths(result)
    writer = _Writer(result)
    yield from writer.summary()
    if result.scores:
        yield from writer.scores(result.scores)
    yield from writer.details()


def escape_markdown(text: str) -> str:
    """Return Markdown that shows `text` as it is, in a paragraph or a table's cell."""
    joined = "".join(
        _code_span(piece) if index % 2 else _MARKUP.sub(r"\\\g<0>", piece)
        for index, piece in enumerate(_AUTOLINKED.split(text))
    )
    return _NUMBERED.sub(r"\1\\\2", joined)


def _code_span(word: str) -> str:
    # A bar would end a table's cell, and outside a table its escape would show.
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    pad = " " * (len(fence) > 1)
    return r"\|".join(part and f"{fence}{pad}{part}{pad}{fence}" for part in word.split("|"))


class _Writer:
    """Yields the sections of the report, escaping all text that comes from the data."""

    def __init__(self, result: Comparison) -> None:
        self.result, self.sanitize = result, value_sanitizer(result)

    def text(self, text: str) -> str:
        text = self.sanitize(text).strip()
        return escape_markdown(
            text if len(text) <= _MAX_TEXT_LENGTH else text[:_MAX_TEXT_LENGTH] + "…"
        )

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[str]], numbers: int = 0
    ) -> Iterator[str]:
        """Yield a table. Its last `numbers` columns are right-aligned figures, and not escaped."""
        text_columns = len(header) - numbers
        yield ""
        yield f"| {' | '.join(header)} |"
        yield "|" + "---|" * text_columns + "--:|" * numbers
        for row in rows:
            yield f"| {' | '.join([*map(self.text, row[:text_columns]), *row[text_columns:]])} |"

    def warnings(self, warnings: Sequence[str]) -> Iterator[str]:
        for warning in warnings[:_MAX_LINES]:
            yield from ("", f"> **Warning:** {self.text(warning)}")

    def scores(self, gap: ScoreGap) -> Iterator[str]:
        yield from ("", "### Scores", "", f"**{self.text(gap.conclusion)}**")
        yield from self.warnings(gap.warnings)
        yield from _code_block(text_plots.waterfall_lines(score_plots.waterfall(gap)))
        yield from ("", " ".join(map(self.text, score_plots.plot_notes(gap))))
        for name, shares in (("attack", gap.audio_by_attack), ("cause", gap.audio_by_cause)):
            if gap.part_clips.get("audio"):
                rows = (
                    [share.name, f"{share.clips:,}", f"{share.points:+.2f}"] for share in shares
                )
                yield from self.table([f"The audio part, by {name}", "Clips", "Points"], rows, 2)
        if gap.moved:
            yield from self.table(
                ["Moved most", "Attack", "Audio", "On A", "On B"],
                (
                    [clip.b, clip.attack, clip.audio, f"{clip.score_a:.5g}", f"{clip.score_b:.5g}"]
                    for clip in gap.moved
                ),
                numbers=2,
            )
        if plots := self.result.plots:
            yield from _collapsed_block(
                "DET plot", text_plots.det_lines(plots, score_plots.DetAxis(gap))
            )
            if plots.span:
                yield from _collapsed_block("Score against score", text_plots.scatter_lines(plots))

    def summary(self) -> Iterator[str]:
        result = self.result
        verdict = _VERDICTS[result.status]
        if result.same:
            verdict += f" ({self.text(describe_compared(result).replace('C', 'c', 1))})"
        yield f"## {self.text(result.a.name)} and {self.text(result.b.name)} {verdict}"
        for line in conflict_lines(result):
            yield from ("", f"> {self.text(line)}")
        yield ""
        lines = [self.text(text) for _, text in finding_lines(result)]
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
                    side.name,
                    short_hash(side.digest or ""),
                    short_hash(side.version or ""),
                    f"{side.clips:,}",
                ]
                for letter, side in (("A", result.a), ("B", result.b))
            ),
            numbers=1,
        )

    def details(self) -> Iterator[str]:
        result = self.result
        for part in breakdowns(result):
            yield from ("", f"### By {part.title}")
            rows = (
                [
                    group.value or part.missing_value_name,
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
            chosen = pick_examples(clips, _MAX_LINES)
            yield from ("", f"### {_title_with_count(len(chosen), len(clips), 'Clips')}")
            yield from self.table(["Change", "Clip", "Detail"], map(clip_row, chosen))
        if files := result.files[:_MAX_LINES]:
            yield from (
                "",
                f"### {_title_with_count(len(files), len(result.files), 'Other files')}",
            )
            yield from self.table(
                ["Change", "File"],
                ([file.change, with_pin_name(file.pin, file.path)] for file in files),
            )
        for note in result.notes[:_MAX_LINES]:
            yield from ("", self.text(note))


def _code_block(lines: Iterable[str]) -> list[str]:
    return ["", "```text", *lines, "```"]


def _collapsed_block(title: str, lines: Iterable[str]) -> list[str]:
    return ["", f"<details><summary>{title}</summary>", *_code_block(lines), "", "</details>"]


def _title_with_count(count: int, total: int, title: str) -> str:
    return title if count == total else f"{title} ({count:,} of {total:,})"
