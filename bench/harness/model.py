"""Workloads, the drivers that run them, and the targets that taskyard is held to."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

# Installs or builds something, the first time it is called, and returns the command that runs it.
Program = Callable[[], list[str]]


@dataclass(frozen=True)
class AtLeast:
    """Our figure is at least `ratio` times the best peer's."""

    ratio: float

    def met(self, _value, ratio):
        return None if ratio is None else ratio >= self.ratio

    def __str__(self):
        return f">= {self.ratio:g}x"


@dataclass(frozen=True)
class AtMost:
    """Our figure is at most `ratio` times the best peer's."""

    ratio: float

    def met(self, _value, ratio):
        return None if ratio is None else ratio <= self.ratio

    def __str__(self):
        return f"<= {self.ratio:g}x"


@dataclass(frozen=True)
class Ceiling:
    """Our figure is at most `value`, in the workload's unit."""

    value: float

    def met(self, value, _ratio):
        return value <= self.value

    def __str__(self):
        return f"<= {self.value:g}"


class Role(Enum):
    OURS = "ours"
    PEER = "peer"
    REFERENCE = "reference"


@dataclass(frozen=True)
class Driver:
    """One way to run a workload. It is started as `PROGRAM WORKLOAD NAME ARGS...`."""

    name: str
    role: Role
    program: Program
    args: tuple
    target: AtLeast | AtMost | Ceiling | None = None
    # Set for a peer that is compared by what it reaches in another workload.
    workload: str | None = None

    def command(self, workload):
        return [*self.program(), self.workload or workload.name, self.name, *map(str, self.args)]


def ours(name, program, *args, target=None):
    """taskyard, through one of its interfaces."""
    return Driver(name, Role.OURS, program, args, target)


def peer(name, program, *args):
    """A competitor. Ratios are to the best of these."""
    return Driver(name, Role.PEER, program, args)


def reference(name, program, *args):
    """Shown for scale, and left out of the ratios because it does a different job."""
    return Driver(name, Role.REFERENCE, program, args)


@dataclass(frozen=True)
class Workload:
    name: str
    unit: str
    drivers: Sequence[Driver]
    lower_is_better: bool = False
    # Seconds after which a run is killed and counts as failed.
    time_limit: float = 10
    # Entered around each run with the run's empty directory; yields more arguments for the driver.
    around: Callable[[Path], AbstractContextManager[Sequence[str]]] = lambda _: nullcontext(())
    # What `around` or the drivers start, such as a server.
    needs: Sequence[Program] = ()
