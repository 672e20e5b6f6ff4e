"""The warnings that are printed when a run ends."""

from collections.abc import Iterator

from manilock.model.records import LOCAL_PREFIX, RunRecord
from manilock.text import truncated_list


def run_warnings(record: RunRecord) -> Iterator[str]:
    """Yield the reasons why a run's outputs may not count as results, with what to do."""
    read = {name: pin for name, pin in record.corpora.items() if pin.location == "handed"}
    if record.corpora and not read:
        names = truncated_list([f"pin '{name}'" for name in record.corpora])
        name = next(iter(record.corpora)) if len(record.corpora) == 1 else "NAME"
        advice = f"Put {{data:{name}}} in the command" if record.command else "Use run.data()"
        yield (
            f"Nothing shows that the run read {names}, so its scores do not count as a result. "
            f"{advice}, or read the clips with manilock.load."
        )
    for output in record.outputs if read else ():
        for name, scores in record.scores_in(output.sha256).items():
            if scores.doubt and name in read:
                yield (
                    f"{output.path} does not count as a result on pin '{name}', "
                    f"since {scores.doubt}."
                )
    for name, pin in read.items():
        if pin.transform and pin.transform_use == "not applied":
            advice = f"{{audio:{name}}}" if record.command else "run.audio()"
            yield (
                f"The transform of pin '{name}' was not applied. Read the clips with manilock.load "
                f"or from {advice}, or add --own-transform if your own loader applies it."
            )
    for output in record.outputs:
        if output.stale:
            yield f"{output.path} was there before the run, which did not write it."
        elif output.sha256 and output.path.startswith(LOCAL_PREFIX):
            yield f"{output.path} lies outside the project, so it cannot be checked later."
