# The public API. Type checkers read this list, and `__init__.py` imports from it on demand.
# `X as X` is how a stub exports a name.
# ruff: noqa: I001

from manilock.commands.audit.api import audit as audit
from manilock.commands.check.api import check as check
from manilock.commands.claim.api import claim as claim, conflicts as conflicts
from manilock.commands.demo.api import demo as demo
from manilock.commands.diff.api import diff as diff
from manilock.commands.explain.api import explain as explain
from manilock.commands.export.api import export as export
from manilock.commands.export.formats import EXPORT_FORMATS as EXPORT_FORMATS
from manilock.commands.fetch.api import fetch as fetch, link as link, path as path
from manilock.commands.fetch.outdated import outdated as outdated
from manilock.commands.load import Clip as Clip, Clips as Clips, load as load
from manilock.commands.pin.api import pin as pin
from manilock.commands.report.api import report as report
from manilock.commands.run.api import Run as Run, RunOptions as RunOptions, run as run
from manilock.commands.score.api import score as score
from manilock.commands.show.api import log as log, remove as remove, show as show
from manilock.commands.verify.api import verify as verify
from manilock.errors import (
    InputError as InputError,
    ManilockError as ManilockError,
    PinChangeError as PinChangeError,
    ProjectError as ProjectError,
    SourceError as SourceError,
    UnverifiedError as UnverifiedError,
    UsageError as UsageError,
)
from manilock.model.asv import AsvErrors as AsvErrors
from manilock.model.lock import (
    CorpusInfo as CorpusInfo,
    Counts as Counts,
    Pin as Pin,
    PinVersion as PinVersion,
)
from manilock.model.policy import Policy as Policy
from manilock.model.recipe import Recipe as Recipe
from manilock.model.records import (
    Git as Git,
    KeptScores as KeptScores,
    RecordedFile as RecordedFile,
    RunRecord as RunRecord,
    RunScores as RunScores,
    UsedPin as UsedPin,
)
from manilock.model.rules import (
    Options as Options,
    Pattern as Pattern,
    ProtocolRule as ProtocolRule,
    Rules as Rules,
)
from manilock.model.runtime import Progress as Progress
from manilock.model.score_pattern import (
    Group as Group,
    ScorePattern as ScorePattern,
    Where as Where,
)
from manilock.model.scores import (
    AudioShare as AudioShare,
    PairedComparison as PairedComparison,
    Coverage as Coverage,
    Decisions as Decisions,
    Disagreements as Disagreements,
    GapParts as GapParts,
    Interval as Interval,
    MetricGap as MetricGap,
    Moved as Moved,
    ScoreFile as ScoreFile,
    ScoreGap as ScoreGap,
    ScoreResult as ScoreResult,
    ScoreSettings as ScoreSettings,
    Seeds as Seeds,
    Subgroup as Subgroup,
)
from manilock.model.selection import IdList as IdList, Sample as Sample, Selection as Selection
from manilock.model.steps import (
    G711 as G711,
    AssumeRate as AssumeRate,
    Channel as Channel,
    Codec as Codec,
    Crop as Crop,
    CropCenter as CropCenter,
    CropLast as CropLast,
    Gain as Gain,
    Mel as Mel,
    Mono as Mono,
    Normalize as Normalize,
    Pad as Pad,
    Preemphasis as Preemphasis,
    Repeat as Repeat,
    Requantize as Requantize,
    Resample as Resample,
    Trim as Trim,
    Truncate as Truncate,
)
from manilock.model.transform import Probe as Probe, Transform as Transform
from manilock.results.audit import (
    Audit as Audit,
    AuditedClip as AuditedClip,
    AuditedPart as AuditedPart,
    AuditedPin as AuditedPin,
    AuditFinding as AuditFinding,
    PropertyEer as PropertyEer,
)
from manilock.results.base import Failure as Failure
from manilock.results.diff import (
    BreakdownGroup as BreakdownGroup,
    ClipDiff as ClipDiff,
    Comparison as Comparison,
    Conversion as Conversion,
    Demo as Demo,
    DiffCounts as DiffCounts,
    FileDiff as FileDiff,
    Finding as Finding,
    ScatterCell as ScatterCell,
    ScorePlots as ScorePlots,
    Side as Side,
    Sizes as Sizes,
)
from manilock.results.explain import (
    ClaimedFigure as ClaimedFigure,
    Experiment as Experiment,
    Explanation as Explanation,
    GroupRange as GroupRange,
    MovedScore as MovedScore,
    RuleFigure as RuleFigure,
    RunEvidence as RunEvidence,
)
from manilock.results.gates import (
    Correction as Correction,
    Gate as Gate,
    GateFailure as GateFailure,
    Gates as Gates,
    Leaderboard as Leaderboard,
    LeaderboardRow as LeaderboardRow,
    Report as Report,
    Statement as Statement,
)
from manilock.results.pins import (
    ExportResult as ExportResult,
    FetchResult as FetchResult,
    History as History,
    Outdated as Outdated,
    PathResult as PathResult,
    PinCheck as PinCheck,
    PinDetails as PinDetails,
    PinFetch as PinFetch,
    PinResult as PinResult,
    PinSummary as PinSummary,
    Problem as Problem,
    RecipeSummary as RecipeSummary,
    Removal as Removal,
    Upstream as Upstream,
    VerifyResult as VerifyResult,
)
from manilock.results.records import (
    Aspect as Aspect,
    CheckResult as CheckResult,
    ClaimResult as ClaimResult,
    Conflict as Conflict,
    ConflictGroup as ConflictGroup,
    Conflicts as Conflicts,
    ListedClaim as ListedClaim,
    ProjectOverview as ProjectOverview,
    Resolution as Resolution,
    RunDiff as RunDiff,
    RunReport as RunReport,
    RunResult as RunResult,
    RunSummary as RunSummary,
)
from manilock.results.table import (
    Figure as Figure,
    ResultsTable as ResultsTable,
    TableColumn as TableColumn,
    TableRow as TableRow,
)
from manilock.scan.cluster import dask_cluster as dask_cluster
