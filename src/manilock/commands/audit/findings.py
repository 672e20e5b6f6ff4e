"""Run every check of an audit."""

from typing import get_args

from manilock.commands.audit.bad_clips import find_bad_clips
from manilock.commands.audit.duplicates import find_duplicates
from manilock.commands.audit.near_duplicates import CompareWaveforms, Map
from manilock.commands.audit.overlap import find_overlap
from manilock.commands.audit.pool import Pool
from manilock.commands.audit.shortcuts import find_shortcuts
from manilock.results.audit import AuditFinding, FindingKind, PropertyEer, Severity

_RANK = {
    name: rank for names in (FindingKind, Severity) for rank, name in enumerate(get_args(names))
}


def collect_findings(
    pool: Pool, compare_waveforms: CompareWaveforms, map_batches: Map = map
) -> tuple[list[AuditFinding], list[PropertyEer]]:
    """Return the findings, the most serious first, and the EER that each property gives alone."""
    findings, properties = find_shortcuts(pool)
    findings += [
        *find_duplicates(pool, compare_waveforms, map_batches),
        *find_bad_clips(pool),
        *find_overlap(pool),
    ]
    findings.sort(key=lambda finding: (_RANK[finding.severity], _RANK[finding.kind]))
    return findings, properties
