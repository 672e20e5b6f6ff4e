"""The errors of the speaker verifier (ASV) that a t-DCF places behind the detector."""

from manilock.model.base import Count, Value

#: So many errors in so many trials.
ErrorCount = tuple[Count, Count]


class AsvErrors(Value, frozen=True, kw_only=True):
    """A verifier's errors at its EER threshold, each as a pair of errors and trials."""

    rejected_targets: ErrorCount
    accepted_nontargets: ErrorCount
    accepted_spoofs: ErrorCount
    #: The accepted spoofs of each attack, where they are known.
    attacks: dict[str, ErrorCount] = {}

    def __post_init__(self) -> None:
        pooled = self.rejected_targets, self.accepted_nontargets, self.accepted_spoofs
        if not all(errors <= trials > 0 for errors, trials in (*pooled, *self.attacks.values())):
            raise ValueError("each pair must be [errors, trials], with at least one trial")

    def __hash__(self) -> int:
        """Let settings that hold these errors be the key of a cache, despite the dictionary."""
        return hash(self.rates)

    @property
    def rates(self) -> tuple[float, ...]:
        """The shares of targets that it rejects, and of nontargets and spoofs that it accepts."""
        pooled = self.rejected_targets, self.accepted_nontargets, self.accepted_spoofs
        return tuple(errors / trials for errors, trials in pooled)
