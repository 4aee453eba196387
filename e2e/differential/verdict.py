"""What a check says of one case."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    kind: str
    # The case and its answers, for a reader.
    report: str = ""
    # Finer counts under the kind.
    notes: tuple[str, ...] = ()

    @property
    def difference(self) -> str | None:
        return self.report if self.kind == "different" else None
