"""Whether the instrument may give answers, from the history of its checks, connection tests and overrides."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from fewphoton.schemas.base import Act
from fewphoton.schemas.instrument import Check
from fewphoton.store import CalibrationRecord

DUE_AFTER = timedelta(days=1)
_CONNECTIONS = "connections"


class Checks:
    """A failure stands until the same test passes, or an operator overrides it."""

    def __init__(self, history: Iterable[CalibrationRecord], instrument_id: str) -> None:
        """Of ended records, oldest first. A change of the instrument's file voids a pass, and never a failure."""
        self._failures: dict[str, CalibrationRecord] = {}  # by standard
        self._overridden: dict[str, CalibrationRecord] = {}
        self._override: Act | None = None
        self._passed: CalibrationRecord | None = None
        for one in history:
            test = _CONNECTIONS if one.kind == _CONNECTIONS else one.standard
            if one.kind == "override":
                self._overridden, self._failures, self._override = self._overridden | self._failures, {}, one.confirmed
            elif one.kind in ("check", _CONNECTIONS) and (one.passed is False or one.status == "failed"):
                self._failures[test] = one
            elif one.passed:
                self._failures.pop(test, None)
                self._overridden.pop(test, None)
                if one.kind == "check":  # which needs every connection, and ends what an operator answered for
                    self._failures.pop(_CONNECTIONS, None)
                    self._overridden, self._passed = {}, one if one.instrument_id == instrument_id else None

    @property
    def doubts_connections(self) -> bool:
        return _CONNECTIONS in self._failures | self._overridden

    def now(self) -> Check:
        if self._failures:
            tests = " and ".join(map(_test_in_words, self._failures.values()))
            last = list(self._failures.values())[-1]
            stopped = f"Nothing is measured until {tests} passes, or an operator overrides this with a reason."
            detail = " ".join([*map(_failure_in_words, self._failures.values()), stopped])
            return Check(state="failed", detail=detail, calibration_id=last.id, checked_at=last.created_at)
        if self._overridden and self._override:
            last = list(self._overridden.values())[-1]
            detail = f"{_failure_in_words(last)} {self._override.by} overrode this: {self._override.reason}"
            about = {"calibration_id": last.id, "checked_at": last.created_at, "override": self._override}
            return Check.model_validate({"state": "overridden", "detail": detail, **about})
        if not (passed := self._passed):
            return Check(state="due", detail="The instrument has not been checked.")
        is_due = datetime.now(UTC) - passed.created_at > DUE_AFTER
        detail = f"The daily check on {passed.standard} passed" + (", over a day earlier." if is_due else ".")
        return Check(
            state="due" if is_due else "passed", detail=detail, calibration_id=passed.id, checked_at=passed.created_at
        )


def _test_in_words(failure: CalibrationRecord) -> str:
    return "a connection test" if failure.kind == _CONNECTIONS else f"a check on {failure.standard}"


def _failure_in_words(failure: CalibrationRecord) -> str:
    what = "The connection test" if failure.kind == _CONNECTIONS else f"The daily check on {failure.standard}"
    why = failure.error or failure.outcome.removeprefix("The check failed.").strip()
    return f"{what} did not pass ({failure.id}). {why}".strip()
