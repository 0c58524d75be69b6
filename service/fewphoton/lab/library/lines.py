"""Records of which each may be made from one before: a library's versions, or a design's rebuilds."""

from collections import defaultdict
from collections.abc import Mapping


class Lines:
    def __init__(self, earlier: Mapping[str, str]) -> None:
        """For each id, oldest first, the one that it was made from. That may be empty, or not among them."""
        self._earlier, self._later = earlier, defaultdict[str, list[str]](list)
        for record_id, source_id in earlier.items():
            self._later[source_id].append(record_id)

    def earlier(self, record_id: str) -> str:
        """Empty if there is none here."""
        source_id = self._earlier.get(record_id, "")
        return source_id if source_id in self._earlier else ""

    def newest(self, record_id: str) -> str:
        """Version 0.1 let a library branch. The later branch is then followed."""
        seen = {record_id}  # ids from design files could form a ring
        while (later := self._later.get(record_id)) and later[-1] not in seen:
            seen.add(record_id := later[-1])
        return record_id

    def versions(self, record_id: str) -> list[str]:
        """It, and all that come before or after it."""
        found = [record_id]
        for each in found:
            found += [one for one in (self.earlier(each), *self._later.get(each, ())) if one and one not in found]
        return found
