"""Checking a submission's options, which needs no database."""

from datetime import timedelta
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator

from speechqueue.domain.errors import InputError
from speechqueue.domain.jobs import Ending
from speechqueue.domain.options import RequestOptions, SubmitValues
from speechqueue.domain.times import check_expiry, parse_age, spell_age
from speechqueue.jobs.inputs.options import ReadOptions
from speechqueue.jobs.request import Name, Options, UserModel

_NEVER = "never"


def _as_text(age: object) -> object:
    return spell_age(age) if isinstance(age, timedelta) else age


class EndingOptions(UserModel):
    notify: Name | None = None
    """The name of one of the server's webhooks, which is told each time that the batch ends."""
    expire: Annotated[str, BeforeValidator(_as_text), AfterValidator(check_expiry)] | None = None
    """Delete the batch and its audio this long after it ends, such as `7d`. `never` undoes that."""

    @property
    def ending(self) -> Ending:
        if self.expire in (None, _NEVER):
            return Ending(self.notify, never_expires=self.expire == _NEVER)
        return Ending(self.notify, parse_age(str(self.expire)))


class CheckedOptions(NamedTuple):
    request: RequestOptions
    reading: ReadOptions
    ending: EndingOptions

    def as_json(self) -> dict[str, Any]:
        """Return the options that were given, in a form that checks to the same."""
        _, *models = self
        given = (model.model_dump(mode="json", exclude_unset=True) for model in models)
        return {**self.request, **{name: value for each in given for name, value in each.items()}}


def check_options(values: SubmitValues) -> CheckedOptions:
    """Check all of `values` but the lexicon."""
    options: dict[str, Any] = {name: value for name, value in values.items() if name != "lexicon"}
    reading, ending = (
        {name: options.pop(name, None) for name in kind.model_fields}
        for kind in (ReadOptions, EndingOptions)
    )
    checked = CheckedOptions(
        Options.parse(options).given, ReadOptions.parse(reading), EndingOptions.parse(ending)
    )
    for name in checked.reading.each or ():
        if name in checked.request:
            raise InputError(f"{name} is given both by itself and in each; leave out one")
    return checked
