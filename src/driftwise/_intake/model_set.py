"""All the models of one run, for every key, behind one schema. This is what a model file holds."""

import dataclasses
import functools
import inspect
import itertools
import threading
import warnings
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from driftwise._base.errors import InputError, shown
from driftwise._base.limits import KEYS, REMEMBERED_IDS
from driftwise._base.threads import ALONE, Workers
from driftwise._compiled.blueprint import Blueprints
from driftwise._compiled.state import Flags
from driftwise._config.reading import ReadOptions
from driftwise._config.risk import RiskOptions
from driftwise._config.roles import Roles
from driftwise._config.run import ModelChoice
from driftwise._config.settings import Settings
from driftwise._contract.encoded import Encoded
from driftwise._contract.forecast import FORECAST_TYPE
from driftwise._contract.learner import NO_TIME
from driftwise._contract.task import Task, task_named
from driftwise._contract.versions import DIGEST_MASK, version_text
from driftwise._engine.engine import Engine, first_shape
from driftwise._engine.rows import DIGEST, ROWS_BEFORE, Answers, rows_for
from driftwise._intake.absences import ForeignRows
from driftwise._intake.gate.record import GateRecord
from driftwise._intake.leaks.record import AuditRecord
from driftwise._intake.related.joining import Related
from driftwise._intake.watermark import Watermark
from driftwise._io.model_schema import ModelSchema
from driftwise._io.parsing.keys import NO_KEY, Keys
from driftwise._learners.catalogue import BASELINES, OUTSIDE, Spec, parse_spec
from driftwise._learners.estimator.options import not_named
from driftwise._learners.gradient_trees.library import library, library_version

_MOST_DOUBTS = 20
_REMEMBERED_FILES = 1000
_WITH_OWN_RULES = ("amrc", "window")


def warn_caller(doubt: str) -> None:
    """The warning points at the user's own line."""
    depth, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("driftwise."):
        depth, frame = depth + 1, frame.f_back
    warnings.warn(doubt, stacklevel=depth)


@functools.lru_cache(64)
def _salt(*facts: Any) -> int:
    return zlib.crc32(ascii(facts).encode())


def task_of(choice: ModelChoice) -> Task:
    return task_named(choice.task or "classify", choice.estimate, tuple(choice.quantiles))


class ModelSet:
    """It holds the state. `Intake` has the rules by which rows and labels change it."""

    def __init__(self, specs: Sequence[Spec], settings: Settings) -> None:
        self.specs, self.risk = list(specs), settings.risk
        self.task = task_of(settings.choice)
        self.choice = dataclasses.replace(settings.choice, model=None, task=self.task.name)
        self.is_regression = self.task.is_regression
        if self.is_regression and self.risk.cover_each_class:
            raise InputError("`cover_each_class` is for classes, and this target is a quantity")
        if settings.roles.constrained and self.task.quantiles:
            raise InputError(
                "`increasing` and `decreasing` do not hold for `quantiles`. Give one or the other"
            )
        runs_user_code = any(spec.options.holds_objects for spec in specs)
        self.schema = ModelSchema(
            settings.roles, self.is_regression, specs[0].name == OUTSIDE, runs_user_code
        )
        for spec in specs:
            self.check_spec(spec)
        self.keep_notation(settings.read)
        self.engines: dict[str, list[Engine]] = {}
        self._blueprints = Blueprints()
        self.watermark, self.foreign = Watermark(), ForeignRows()
        self.related, self.audit = Related(self.schema), AuditRecord()
        self.gate = GateRecord()
        self.rows = self.expired = 0
        self.files: list[str] = []  # the digests of the latest files that were replayed and saved
        self.cursors: dict[str, Any] = {}  # how far a job file's runs have read each table
        # Up to this row a number was another id than its digits. 0 once no such row waits.
        self.last_row_of_old_ids = 0
        self.upgrade_warnings: list[str] = []  # of an older file, until it is saved again
        self.doubts: dict[str, None] = {}  # warnings given to Python callers; not saved
        self.saved_library: str | None = None  # `tree_library`, when the model was last saved
        self.lock = threading.RLock()  # taken by each public call, since kernels share scratch
        self.set_roles(settings.roles)

    @property
    def tree_library(self) -> str | None:
        """Another version fits other trees."""
        return library_version() if any(spec.fits_trees for spec in self.specs) else None

    @property
    def clock(self) -> int:
        """The latest time that any key's rows have agreed on."""
        return max((self.watermark.latest(key)[0] for key in self.watermark.keys), default=NO_TIME)

    def check_library(self) -> None:
        """Before any row is learned, and not at the first fit."""
        if any(spec.fits_trees for spec in self.specs):
            library()

    def check_explain(self, count: int) -> None:
        if count and not self.specs[0].options.watch:
            raise InputError(
                "`explain` needs reasons, which a model with watch=false does not keep"
            )

    def check_spec(self, spec: Spec) -> None:
        if self.is_regression and not spec.entry.regresses:
            raise InputError(
                f'{spec.name} only classifies. Use another model, or `task="classify"`'
            )
        if self.schema.roles.constrained and spec.name in _WITH_OWN_RULES:
            raise InputError(
                f"{spec.name}'s guarantees are for its own answers, which `increasing` and "
                "`decreasing` would change. Use another model"
            )
        spec.options.check(self.is_regression)

    def name_estimators(self, specs: Iterable[Spec]) -> None:
        """Those of a file's that the caller has named again may now be made."""
        for spec in specs:
            for place, stored in enumerate(self.specs):
                if stored.options.is_unnamed and spec.meaning == stored.meaning:
                    self.check_spec(spec)
                    self.specs[place] = dataclasses.replace(spec, title=stored.title)
                    for engines in self.engines.values():
                        engines[place].spec = self.specs[place]
                        engines[place].rebuild()

    def check_named(self, only_first: bool = False) -> None:
        for spec in self.specs[: 1 if only_first else None]:
            if spec.options.is_unnamed:
                raise not_named(spec.title)

    def estimator_doubts(self) -> list[str]:
        places = [place for place, one in enumerate(self.specs) if not one.options.is_compiled]
        learners = (
            own[place].pipeline.learner for place in places for own in self.engines.values()
        )
        predictors = filter(None, (one.batch_predictor() for one in learners))
        return list(dict.fromkeys(filter(None, (one.doubt() for one in predictors))))[:_MOST_DOUBTS]

    def version_salt(self) -> int:
        """It tells apart models that have learned the same rows."""
        roles = self.schema.roles
        return _salt(
            self.specs[0].signature, self.task.estimate, roles.increasing, roles.decreasing
        )

    def digests(self) -> list[int]:
        """Of each key's first model, as the versions of its answers have them."""
        own = [engines[0].pipeline.digest for engines in self.engines.values()] or [0]
        return [(one ^ self.version_salt()) & DIGEST_MASK for one in own]

    @property
    def version(self) -> str:
        """With `by`, each key's answers have a digest of their own, and this has their sum."""
        return version_text(self.rows, sum(self.digests()))

    @property
    def settings(self) -> Settings:
        """Those that are stored."""
        return Settings(self.schema.roles, self.choice, risk=self.risk)

    def keep_notation(self, read: ReadOptions) -> None:
        """How the rows are written, which holds for later ones too."""
        self.schema.notation = self.schema.notation.with_options(read)

    def set_roles(self, roles: Roles) -> None:
        rule = self.schema.alert_rule(), self.schema.has_groups()
        self.schema.set_roles(roles)
        self.related.follow_roles()
        self.watermark.set_waits(roles.labels_go_by_time, roles.delay, roles.after)
        if roles.id:
            self.watermark.id_index.remember(REMEMBERED_IDS)
        # By its text, for its NaN.
        is_new_rule = repr(rule) != repr((self.schema.alert_rule(), self.schema.has_groups()))
        for engine in itertools.chain.from_iterable(self.engines.values()):
            engine.follow_rules()
            if is_new_rule:
                engine.rebuild()

    def describe(self) -> dict[str, Any]:
        """What a model file keeps, as plain data, but for the engines and the indexed ids."""
        return self.schema.describe() | {
            "choice": dataclasses.asdict(self.choice),
            "models": [
                {"name": spec.name, "title": spec.title, "options": spec.options.stored()}
                for spec in self.specs
            ],
            "risk": dataclasses.asdict(self.risk),
            "rows": self.rows,
            "model_version": self.version,
            "digests": self.digests(),
            "soundness": self.gate.describe(),
            "gate": self.watermark.describe(),
            "foreign": dataclasses.asdict(self.foreign),
            "related": self.related.describe(),
            "audit": self.audit.describe(),
            "files": list(self.files),
            "expired": self.expired,
            "last_row_of_old_ids": self.last_row_of_old_ids,
            "tree_library": self.tree_library,
            **({"cursors": self.cursors} if self.cursors else {}),
        }

    @classmethod
    def restored(cls, saved: dict[str, Any], specs: Sequence[Spec]) -> Self:
        """From what `describe` gave. It has no engines yet."""
        settings = Settings(
            Roles(**saved["roles"]),
            ModelChoice(**saved["choice"]),
            risk=RiskOptions(**saved["risk"]),
        )
        models = cls(specs, settings)
        models.schema.restore(saved)
        models.watermark.add_described(saved["gate"])
        models.audit.restore(saved["audit"])
        models.foreign = ForeignRows(**saved["foreign"])
        models.rows, models.expired = int(saved["rows"]), int(saved["expired"])
        models.files, models.saved_library = list(saved["files"]), saved["tree_library"]
        models.cursors = dict(saved.get("cursors", {}))
        models.last_row_of_old_ids = int(saved["last_row_of_old_ids"])
        return models

    def remember_file(self, digest: str | None) -> None:
        if digest and digest not in self.files:
            self.files = [*self.files, digest][-_REMEMBERED_FILES:]

    def warn(self, doubt: str) -> None:
        """Warn the caller, once, and keep the warning for the model's result."""
        if doubt not in self.doubts and len(self.doubts) < _MOST_DOUBTS:
            warn_caller(doubt)
            self.doubts[doubt] = None

    def new_engine(self, spec: Spec, shape: Any = None) -> Engine:
        blueprints = self._blueprints if self.schema.roles.by else None
        if not shape:
            columns = list(self.schema.columns)
            numbers = sum(not (column.is_category or column.texts) for column in columns)
            shape = first_shape(spec, self.task, len(columns), numbers, self.schema.codes)
        return Engine(spec, self.task, self.choice.seed, self.risk, self.schema, shape, blueprints)

    def keep_records(self, keys: Iterable[str] | None = None) -> None:
        """For the first model and its challengers."""
        for key in self.engines if keys is None else keys:
            for place, engine in enumerate(self.engines[key]):
                if not place or engine.spec.name not in BASELINES:
                    engine.keep_records()

    def add_baselines(self) -> None:
        for name in BASELINES:
            if all(spec.name != name for spec in self.specs):
                self.specs.append(parse_spec(name))
                for engines in self.engines.values():
                    engines.append(self.new_engine(self.specs[-1]))

    def check_room_for(self, keys: Iterable[str]) -> None:
        if len(self.engines) + sum(key not in self.engines for key in keys) > KEYS:
            raise InputError(
                f"the column {shown(self.schema.roles.by)} has more than the limit of {KEYS:,} "
                "keys. Choose a coarser `by`, or leave it out and let the column be a feature"
            )

    def new_key_warning(self, keys: Iterable[str]) -> str | None:
        key = next((key for key in keys if key not in self.engines), None)
        if key is None or not self.schema.roles.by or not self.rows:
            return None
        return (
            f"the key {shown(key)} of {shown(self.schema.roles.by)} is new, and its model has "
            "learned nothing: it gives no prediction until it has a label. Nor do other new keys"
        )

    def engines_of(self, key: str) -> list[Engine]:
        if key not in self.engines:
            self._add_keys([key])
        return self.engines[key]

    def _add_keys(self, keys: list[str], workers: Workers = ALONE) -> None:
        self.check_room_for(keys)
        blanks = workers.run_all(lambda _: [self.new_engine(spec) for spec in self.specs], keys)
        self.engines.update(zip(keys, blanks, strict=True))
        self.keep_records(keys)

    def lead_of(self, key: str) -> Engine:
        """The first model's engine. For a key that is new it is blank, and is not kept."""
        return self.engines[key][0] if key in self.engines else self.new_engine(self.specs[0])

    def replay(
        self,
        batch: Encoded,
        keys: Keys | None,
        keep: bool = False,
        explain: int = 0,
        workers: Workers = ALONE,
        set_back: Flags | None = None,
        asked: Callable[[str], Engine] | None = None,
        only_alerts: bool = False,
    ) -> Answers:
        """Run a batch through every model, and give the first model's answers if `keep`.

        For questions, `asked` gives each key's engine.
        Words cost more than reasons do, so `only_alerts` may have them.
        """
        # The schema may be reading ahead, so this can be more than the batch needs.
        codes, levels = self.schema.codes, len(self.task.quantiles)
        self.check_explain(explain)

        def run(job: tuple[list[Engine], Any, bool]) -> Answers:
            engines, chosen, keeps = job
            part = batch if chosen is None else batch.take(chosen)
            flags = set_back if set_back is None or chosen is None else set_back[chosen]
            rows, answers = rows_for(part, codes, levels, keeps, bool(asked), explain)
            for engine in engines:
                rows.delivers = not asked or engine.is_copy
                if workers.count > 1 and keys is None:
                    engine.helpers = workers.count
                engine.run_batch(
                    rows, codes, [] if flags is None else np.flatnonzero(flags).tolist()
                )
                rows.keeps_answers = False
            if keeps:
                answers.versions[:, ROWS_BEFORE] = self.rows if asked else part.numbers - 1
                answers.versions[:, DIGEST] ^= self.version_salt()
            worded = answers.forecasts["alert"] != 0 if only_alerts else slice(None)
            if len(answers.reasons) and len(reasons := rows.reasons[worded]):
                listed = itertools.chain.from_iterable(engines[0].wording().of_rows(reasons))
                answers.reasons[worded] = np.fromiter(listed, object).reshape(-1, explain)
            return answers

        def engines_for(key: str) -> list[Engine]:
            return [asked(key)] if asked else self.engines_of(key)

        if keys is None:
            jobs = [([one], None, keep and not i) for i, one in enumerate(engines_for(NO_KEY))]
            return workers.run_all(run, jobs)[0]
        order, groups = keys.groups()
        if not asked:
            # Made on the threads that will regrow them, so that the allocator reuses what is freed.
            self._add_keys([key for key, _ in groups if key not in self.engines], workers)
        parts = workers.run_all(run, [(engines_for(key), order[at], keep) for key, at in groups])
        count = len(order) * keep
        answers = Answers(
            np.empty(count, FORECAST_TYPE),
            np.empty((count, codes)),
            np.empty((count, codes), bool),
            np.empty((count * bool(explain), explain), object),
            np.empty((count, levels)),
            np.empty((count, 2), np.int64),
        )
        for (_, span), part in zip(groups, parts, strict=True) if keep else ():
            for whole, values in zip(answers, part, strict=True):
                if len(whole):
                    whole[order[span]] = values
        return answers
