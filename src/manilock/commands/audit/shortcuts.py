"""Find shortcut features, such as duration, that predict the label."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.audit.pool import AuditPart, Pool
from manilock.commands.score.eer import Floats, Mask, Ranking
from manilock.model.labels import BONAFIDE, PARTIAL, SPOOF
from manilock.results.audit import AuditFinding, PropertyEer

_MAX_EER = 35
# Kolmogorov and Smirnov's limit for two samples of one distribution, at the 1% level.
_KS_CRITICAL_VALUE = 1.63
_CATEGORIES = {"rate": "{:,} Hz", "channels": "{}-channel", "encoding": "{}", "media": "{}"}
_AMOUNTS = {"duration": "{:.2f} s", "leading silence": "{:.0f} ms", "peak": "{:.2f}"}
_COLUMNS = (*_CATEGORIES, "label", "peak", "frames", "leading_silence_ms")


def find_shortcuts(pool: Pool) -> tuple[list[AuditFinding], list[PropertyEer]]:
    """Return a finding for each shortcut, and the EER of every property that was measured."""
    findings, properties = [], []
    for part in pool.parts:
        for result, contrast in _measure(part, pool.part_table(part, *_COLUMNS)):
            properties.append(result)
            chance = _KS_CRITICAL_VALUE * math.sqrt(1 / result.bonafide + 1 / result.spoof)
            if result.eer <= _MAX_EER and 1 - result.eer / 50 > chance:
                findings.append(
                    AuditFinding(
                        kind="shortcut",
                        severity="warning",
                        basis="measured",
                        summary=f"{result.property} alone reaches an EER of {result.eer:.1f}% in "
                        f"{part.name} ({contrast})",
                        pins=(part.input.name,),
                        parts=(part.name,),
                        values=(result.property,),
                        eer=result.eer,
                    )
                )
    return sorted(findings, key=lambda finding: finding.eer or 0), properties


def _measure(part: AuditPart, clips: pa.Table) -> Iterator[tuple[PropertyEer, str]]:
    """Yield the EER that each property gives alone, with a phrase that contrasts the classes."""
    labels = clips["label"]
    bonafide, spoof = (
        pc.is_in(labels, pa.array(classes)).to_numpy() for classes in ([BONAFIDE], [SPOOF, PARTIAL])
    )
    columns = {name: clips[name] for name in (*_CATEGORIES, "peak")} | {
        "duration": pc.divide(clips["frames"].cast("float64", safe=False), clips["rate"]),
        "leading silence": clips["leading_silence_ms"],
    }
    for name in (*_CATEGORIES, *_AMOUNTS):
        known = pc.is_valid(columns[name]).to_numpy()
        classes = bonafide[known], spoof[known]
        if all(mask.any() for mask in classes):
            compute = _eer_by_category if name in _CATEGORIES else _eer_by_amount
            eer, contrast = compute(
                columns[name].drop_null(), classes, (_CATEGORIES | _AMOUNTS)[name]
            )
            result = PropertyEer(
                pin=part.input.name,
                split=part.split,
                property=name,
                eer=eer,
                bonafide=int(classes[0].sum()),
                spoof=int(classes[1].sum()),
            )
            yield result, contrast


def _eer_by_amount(
    column: pa.ChunkedArray, classes: tuple[Mask, Mask], template: str
) -> tuple[float, str]:
    bonafide, spoof = (column.to_numpy().astype(np.float64)[mask] for mask in classes)
    eer = _eer(bonafide, spoof)
    medians = (template.format(np.median(values)) for values in (bonafide, spoof))
    return min(eer, 100 - eer), "median {} bona fide, {} spoof".format(*medians)


def _eer_by_category(
    column: pa.ChunkedArray, classes: tuple[Mask, Mask], template: str
) -> tuple[float, str]:
    """Score each value by how much more usual it is among bona fide clips."""
    encoded = column.combine_chunks().dictionary_encode()
    codes, values = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    bonafide, spoof = (
        np.bincount(codes[mask], minlength=len(values)) / mask.sum() for mask in classes
    )
    scores = bonafide / np.maximum(bonafide + spoof, 1e-12)
    most_different = int(np.abs(bonafide - spoof).argmax())
    contrast = (
        f"{template.format(values[most_different])}: {bonafide[most_different]:.0%} of bona fide, "
        f"{spoof[most_different]:.0%} of spoof"
    )
    return _eer(*(scores[codes[mask]] for mask in classes)), contrast


def _eer(bonafide: Floats, spoof: Floats) -> float:
    # Most values are tied, and only this rule gives 50 when all are.
    return Ranking(bonafide, spoof).eer("interpolated")
