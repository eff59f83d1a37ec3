"""How far a run has come, by its steps or by the clock."""

from dataclasses import dataclass


@dataclass
class Schedule:
    """A run ends at `steps` or after `seconds`, whichever comes first.

    Args:
        step: steps taken.
        spent: seconds since the run began, less any in which it was stopped.
        before: those of them that went on reading the data.
        reserve: seconds to leave for the last validation.
    """

    steps: int | None
    seconds: float | None
    step: int = 0
    spent: float = 0.0
    before: float = 0.0
    reserve: float = 0.0

    @property
    def progress(self) -> float:
        """From 0 to 1. Even a run with no time to spare takes one step."""
        shares = [self.step / self.steps if self.steps else 0.0]
        if self.seconds and self.step:
            room = self.seconds - self.before - self.reserve
            shares.append((self.spent - self.before) / room if room > 0 else 1.0)
        return min(1.0, max(shares))

    @property
    def seconds_left(self) -> float | None:
        progress = self.progress
        return (self.spent - self.before) * (1 - progress) / progress if progress else None

    def rate(self, warm_up: float) -> float:
        """The learning rate as a share of its peak: a linear rise, then a linear decay."""
        progress = self.progress
        rise = 0.05 + progress / warm_up if warm_up else 1.0
        return min(1.0, rise, (1 - progress) / (1 - warm_up))
