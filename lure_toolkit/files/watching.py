"""Files for libraries that do not pass a full disk on, or that crash on one."""

import io
from types import TracebackType
from typing import Any, Self


class Watch:
    """Opens files whose writes seem to succeed, and raises their first failure itself."""

    def __init__(self) -> None:
        self._failures: list[OSError] = []
        self._is_raised = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, Exception | None):
            self.check()

    def open(self, name: Any, mode: str = "rb") -> io.FileIO:
        """Open a binary file."""
        return _WatchedFile(name, mode.replace("t", ""), self._failures)

    def check(self) -> None:
        """Raise if a write has failed, but only once."""
        if self._failures and not self._is_raised:
            self._is_raised = True
            raise self._failures[0]


class _WatchedFile(io.FileIO):
    def __init__(self, name: str, mode: str, failures: list[OSError]) -> None:
        super().__init__(name, mode)
        self._failures = failures

    def write(self, content: Any) -> int:
        rest = memoryview(content).cast("B")
        try:
            while rest and not self._failures:
                rest = rest[super().write(rest) :]
        except OSError as failure:
            self._failures.append(failure)
        return len(content)

    def fileno(self) -> int:
        raise io.UnsupportedOperation  # NumPy would write past this class, and miss a failure

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as failure:
            self._failures.append(failure)
            return size or 0
