"""Every check, in the order of a report."""

from typing import get_args

from manilock.commands.audit.bad_clips import find_bad_clips
from manilock.commands.audit.duplicates import find_duplicates
from manilock.commands.audit.overlap import find_overlap
from manilock.commands.audit.pool import Pool
from manilock.commands.audit.shortcuts import find_shortcuts
from manilock.commands.diff.pair_by_audio import CompareWaveforms
from manilock.results.audit import AuditFinding, FindingKind, PropertyEer, Severity

_RANK = {
    name: rank for names in (FindingKind, Severity) for rank, name in enumerate(get_args(names))
}


def collect_findings(
    pool: Pool, listen: CompareWaveforms
) -> tuple[list[AuditFinding], list[PropertyEer]]:
    findings, properties = find_shortcuts(pool)
    findings += [*find_duplicates(pool, listen), *find_bad_clips(pool), *find_overlap(pool)]
    findings.sort(key=lambda finding: (_RANK[finding.severity], _RANK[finding.kind]))
    return findings, properties
