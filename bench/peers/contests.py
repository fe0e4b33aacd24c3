"""The comparisons. Each gives the rows of a Markdown table."""

import re
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace

import numpy
from accuracy import score
from cases import Absent, Case
from contestants import PEERS, Contestant, Disagrees, Entrant, int8_peers

ABSENT = "absent"
LEAST_ROUNDS = 5
(ONNX_RUNTIME,) = PEERS["onnxruntime"]


def plain(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>|&~])", r"\\\1", text)


def mib(size_bytes: int) -> str:
    return f"{size_bytes / 2**20:.1f}"


def milliseconds(times_ms: list[float]) -> str:
    """The median, with enough digits that two of them divide to their ratio."""
    median = statistics.median(times_ms)
    return f"{median:.{3 if median < 1 else 2 if median < 100 else 1 if median < 1000 else 0}f} ms"


def against(theirs_ms: list[float], ours_ms: list[float]) -> str:
    """The ratio of the median times, the quartiles of the rounds' ratios, and the peer's time."""
    ratios = [theirs / ours for theirs, ours in zip(theirs_ms, ours_ms, strict=True)]
    low, high = numpy.percentile(ratios, [25, 75])
    spread = f" ({low:.2f}–{high:.2f})" if len(ratios) > 1 else ""
    ratio = statistics.median(theirs_ms) / statistics.median(ours_ms)
    return f"**{ratio:.2f}**{spread}, {milliseconds(theirs_ms)}"


def in_turns(entrants: list[Entrant], rounds: int, seconds: float) -> Iterator[Entrant]:
    """Each round starts one place further on, so that nobody always goes first."""
    deadline = time.monotonic() + seconds
    for number in range(rounds):
        if number >= LEAST_ROUNDS and time.monotonic() > deadline:
            return
        first = number % len(entrants)
        yield from entrants[first:] + entrants[:first]


@dataclass
class Contests:
    ours: Entrant
    peers: list[str]
    rounds: int
    turn_ms: float
    case_seconds: float
    versions: dict[str, str] = field(default_factory=dict)
    worst_errors: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failed: bool = False  # tenscope is absent from a case, or an output disagrees

    def latency(self, case: Case) -> list[str]:
        return self._race(case, [PEERS[name] for name in self.peers])

    def beside_onnx_runtime(self, case: Case) -> list[str]:
        return self._race(case, [[ONNX_RUNTIME]])

    def imported(self, case: Case) -> list[str]:
        return self._race(case, [[replace(self.ours, suffix=".onnx", variant="from ONNX")]])

    def int8_latency(self, case: Case) -> list[str]:
        return self._race(case, [*int8_peers(case.model), [replace(self.ours, variant="fp32")]])

    def int8_accuracy(self, case: Case) -> list[str]:
        """Of each peer's first variant."""
        cells = []
        for entrant, *_ in [[self.ours], *int8_peers(case.model)]:
            cells.append(ABSENT)
            with self._noting_absence(entrant, case), closing(self._start(entrant, case)) as one:
                one.ask(f"each {case.files('.samples')[0]}")
                cells[-1] = score(case, one.output)
        return [*cells, score(case, case.files(".expected")[0])]

    def _race(self, case: Case, rivals: list[list[Entrant]]) -> list[str]:
        """Each rival is a list of variants, of which the fastest runs."""
        with ExitStack() as stack:
            chosen = [self._best(variants, case, stack) for variants in [[self.ours], *rivals]]
            running = {each.entrant: each for each in chosen if each}
            times: dict[Entrant, list[float]] = {entrant: [] for entrant in running}
            rounds = self.rounds if self.ours in times else 0
            for entrant in in_turns(list(running), rounds, self.case_seconds):
                if entrant in times:
                    with self._noting_absence(entrant, case):
                        so_far = times.pop(entrant)
                        times[entrant] = [*so_far, running[entrant].turn_ms(self.turn_ms)]
        return self._cells([each.entrant if each else None for each in chosen], times)

    def first_result(self, case: Case) -> list[str]:
        entrants = [self.ours, ONNX_RUNTIME]
        times: dict[Entrant, list[float]] = {entrant: [] for entrant in entrants}
        # One more round comes first, which brings the files into the page cache.
        for entrant in in_turns(entrants, self.rounds + 1, self.case_seconds):
            if entrant in times:
                with self._noting_absence(entrant, case):
                    so_far = times.pop(entrant)
                    with closing(self._start(entrant, case)) as contestant:
                        times[entrant] = [*so_far, contestant.load_ms]
        return self._cells([*entrants], {entrant: each[1:] for entrant, each in times.items()})

    def memory(self, case: Case) -> list[str]:
        ours, theirs = [ABSENT] * 3, [ABSENT] * 3
        with self._noting_absence(self.ours, case), closing(self._start(self.ours, case)) as one:
            peak = self._peak_bytes(one)
            added = max(0, int(one.ask("added_weight_bytes")))
            ours = [mib(peak), mib(added), mib(peak - added)]
        with (
            self._noting_absence(ONNX_RUNTIME, case),
            closing(self._start(ONNX_RUNTIME, case)) as one,
        ):
            peak = self._peak_bytes(one)
            theirs = [mib(peak), mib(one.bare_bytes), mib(peak - one.bare_bytes)]
        return ours + theirs

    @staticmethod
    def _peak_bytes(contestant: Contestant) -> int:
        contestant.turn_ms(0)  # a runtime may plan its memory from its first run
        return contestant.peak_resident_bytes()

    def _cells(self, columns: list[Entrant | None], times: dict[Entrant, list[float]]) -> list[str]:
        if not (ours := times.get(self.ours)):
            return [ABSENT] * len(columns)
        return [milliseconds(ours)] + [
            against(times[entrant], ours) if entrant in times else ABSENT for entrant in columns[1:]
        ]

    def _best(self, variants: list[Entrant], case: Case, stack: ExitStack) -> Contestant | None:
        """Warms each variant up, and keeps the one with the fastest turn."""
        started: list[Contestant] = []
        for entrant in variants:
            with self._noting_absence(entrant, case):
                contestant = stack.enter_context(closing(self._start(entrant, case)))
                contestant.turn_ms(self.turn_ms)
                started.append(contestant)
        if len(started) < 2:
            return next(iter(started), None)
        with self._noting_absence(variants[0], case):
            # A slow case gets one trial, which is long enough by itself.
            trials = [(each.turn_ms(self.turn_ms), each) for each in started]
            if trials[0][0] < 5 * self.turn_ms:
                trials += [(each.turn_ms(self.turn_ms), each) for each in started * 2]
            best = min(trials, key=lambda trial: trial[0])[1]
            print(f"  {best.entrant.title}: {best.entrant.variant or 'plain'}", file=sys.stderr)
            return best
        return None

    def _start(self, entrant: Entrant, case: Case) -> Contestant:
        contestant = Contestant(entrant, case)
        self.versions[entrant.title] = contestant.version
        worst = self.worst_errors.get(entrant.title, 0)
        if not case.photos:
            self.worst_errors[entrant.title] = max(worst, contestant.relative_error)
        return contestant

    @contextmanager
    def _noting_absence(self, entrant: Entrant, case: Case) -> Iterator[None]:
        try:
            yield
        except (Absent, BrokenPipeError) as reason:
            self.failed |= entrant.title == self.ours.title or isinstance(reason, Disagrees)
            name = f"{entrant.title} ({entrant.variant})" if entrant.variant else entrant.title
            self.notes.append(plain(f"{name} is absent from {case}: {reason}"))
