"""The exceptions. Objects stay usable after any of them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenscope._report import Report


class Error(Exception):
    """The base of every error."""


class InvalidInput(Error, ValueError):
    """An argument, shape or file is wrong."""


class Unavailable(Error, RuntimeError):
    """The device, precision, kernel or package asked for is not there."""


class OutOfMemory(Unavailable, MemoryError):
    """The work does not fit in the device's memory."""


class ExportError(Error):
    """A PyTorch module could not be exported, or the export computes something else."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a sweep. `report` has what was measured until then."""

    def __init__(self, report: "Report") -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return "the sweep was interrupted; .report has its results so far"
