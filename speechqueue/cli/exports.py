"""What `export` and `render` say of the files that they wrote."""

from collections import defaultdict

from speechqueue.cli.output import say, warn
from speechqueue.domain.reports.exports import Exported
from speechqueue.domain.wording import count


def print_findings(exported: Exported) -> None:
    """Print the jobs that were left out, and a line for each rule, with the files' range."""
    if left_out := exported.suspects_left_out:
        say(f"{count(left_out, 'suspect job')} left out; `speechqueue review` lists them")
    by_rule = defaultdict(list)
    for check in exported.checks:
        by_rule[check.rule].append(check)
    for rule, checks in by_rule.items():
        values = sorted(check.measured for check in checks)
        measured = " to ".join(dict.fromkeys(f"{value:g}" for value in (values[0], values[-1])))
        failed = sum(not check.passed for check in checks)
        verdict = f"FAILED by {count(failed, 'file')}" if failed else "passed"
        unit, required = checks[0].unit, checks[0].required
        say(f"  {rule:<22} {f'{measured} {unit}':<21} must be {required:<22} {verdict}")


def warn_of_problems(exported: Exported) -> None:
    for warning in exported.warnings:
        warn(f"warning: {warning}")
    if failed := {check.file for check in exported.checks if not check.passed}:
        warn(f"error: {count(len(failed), 'file')} could not be made as asked")
