"""What runs left out and how old their facts are, in the sentences that every format for people shows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timezone

from ..plugins.phrases import counted
from .model import Run

_MOST_NOTES = 6


def notes_on(runs: Sequence[Run]) -> list[str]:
    """Each once, however many runs it is true of. One that is true of only some says of how many."""
    judged = [run for run in runs if run.was_judged]
    seen = Counter(note for run in judged for note in run.left_out)
    common = {note for note, _ in seen.most_common(_MOST_NOTES)}
    notes = [
        note if count == len(judged) else f"In {count} of {len(judged)} runs: {note}"
        for note, count in seen.items()
        if note in common
    ]
    if len(seen) > len(notes):
        notes.append(f"--verbose has {counted(len(seen) - len(notes), 'more note')}.")
    return [*notes, *_ages({run.target: run.taken for run in judged if run.taken is not None})]


def _ages(taken: dict[str, str]) -> Iterator[str]:
    moments = list(map(_moment, taken.values()))
    dated = [moment for moment in moments if moment]
    if dated:
        which = "The snapshot" if len(moments) == 1 else "The oldest snapshot"
        yield f"{which} {_age(min(dated))}."
    if len(dated) < len(moments):
        yield f"No date is in {counted(len(moments) - len(dated), 'snapshot')}."


def _moment(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def _age(moment: datetime) -> str:
    age = datetime.now(timezone.utc) - moment
    if age.days < 0:
        return f"is dated {moment:%Y-%m-%d %H:%M}, in the future"
    if age.days:
        return f"is {counted(age.days, 'day')} old ({moment:%Y-%m-%d})"
    hours = age.seconds // 3600
    return f"is {counted(hours, 'hour')} old" if hours else "is less than an hour old"
