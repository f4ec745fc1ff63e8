"""What an export did, and how its files measure."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class RuleCheck:
    """One rule, as measured on an encoded file."""

    rule: str
    """Such as `RMS` or `peak`."""
    measured: float
    unit: str
    required: str
    """The values that pass, in that unit."""
    passed: bool
    file: str = ""
    """Its path, from the export's folder."""

    def describe(self) -> str:
        return f"its {self.rule} is {self.measured:g} {self.unit}, and must be {self.required}"


@dataclass(frozen=True)
class Exported:
    """What an export did."""

    written: int
    """Audio, subtitle and manifest files. `results.csv` is always written, and not counted."""
    skipped: int
    """Files that were already current."""
    warnings: Sequence[str]
    removed: int
    """Files of jobs that were dropped, or whose audio has changed or gone."""
    files: Sequence[str] = ()
    """The path of each file that was written, from the folder."""
    checks: Sequence[RuleCheck] = ()
    """Each rule of a preset for each file, skipped ones too, and any target that was missed."""
    not_done: int = 0
    """The chosen jobs that have no audio, and so no file and no place in a joined one."""
    suspects_left_out: int = 0
    """The done jobs that a training set lacks, because the listener doubts them."""

    @property
    def is_complete(self) -> bool:
        """Whether every chosen job is done, and every check has passed."""
        return not self.not_done and all(check.passed for check in self.checks)
