"""A saved model set that goes on under the options that a caller gives."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from driftwise._base.errors import InputError, shown
from driftwise._config.agreement import changes, differs
from driftwise._config.settings import OPTIONS, Settings
from driftwise._contract.learner import NO_TIME
from driftwise._intake.intake import Intake
from driftwise._intake.keys import NO_KEY
from driftwise._intake.model_set import ModelSet
from driftwise._intake.notices import time_words
from driftwise._learners.catalogue import Spec


def resume(
    models: ModelSet, specs: Sequence[Spec], asked: Settings, remedy: str, may_change: bool = True
) -> None:
    """Options that were left out keep their saved values. The others must agree, or may change."""
    if len(specs) > len(models.specs) or not all(map(Spec.names, specs, models.specs)):
        raise differs("model", remedy)
    if not (may_change or models.encoder.notation.has_marks(asked.read)):
        raise differs("missing` or `not_missing", remedy)
    changed = changes(asked, models.settings, remedy, may_change)
    before = models.encoder.roles
    fields = {OPTIONS[name].field: value for name, value in changed.items()}
    own = {name: fields.pop(name) for name in list(fields) if hasattr(models.choice, name)}
    roles = dataclasses.replace(before, **fields)
    if roles.id and roles.id.casefold() in map(str.casefold, models.encoder.column_names()):
        raise InputError(f"`id` names {shown(roles.id)}, which the saved model uses as a feature")
    if roles.labels_go_by_time != before.labels_go_by_time and (before.delay or before.after):
        raise InputError("the saved model counts its labels' waits in another unit")
    models.choice = dataclasses.replace(models.choice, **own)
    models.set_roles(roles)
    models.add_baselines()


def set_clock_back(intake: Intake, time: Any) -> dict[str, Any]:
    """The time is read as a row's is."""
    encoder = intake.models.encoder
    if encoder.roles.time is None:
        raise InputError("this model's rows have no time, so it has no clock to set")
    with encoder.all_or_nothing(keeps=False):
        moment = encoder.timing.of_row([time], encoder.roles, NO_KEY, learns=False)
    if moment[0] == NO_TIME or not intake.set_clock_back(*moment):
        latest = max((intake.gate.latest(key)[0] for key in intake.gate.keys), default=NO_TIME)
        stands = f"stands at {time_words(latest)}" if latest != NO_TIME else "has not started"
        raise InputError(f"the clock {stands}, and so is not ahead of {shown(time)}")
    return {"clock": time_words(moment[0]), "rows": intake.models.rows}
