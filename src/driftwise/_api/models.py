"""The public models: thin classes over a model set."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from driftwise._api.opening import opened
from driftwise._api.result import Result, result_of
from driftwise._base.errors import InputError, shown
from driftwise._base.files import PathLike
from driftwise._config.checks import quantile_name
from driftwise._config.risk import RiskOptions
from driftwise._config.roles import Roles
from driftwise._config.run import ModelChoice, check_explain
from driftwise._config.settings import Settings
from driftwise._engine.rows import Answers
from driftwise._intake.absences import (
    absence_warning,
    absent_columns,
    feature_names,
    is_foreign,
    unexpectedly_absent,
)
from driftwise._intake.events import REASONS
from driftwise._intake.forecast import Forecast
from driftwise._intake.model_set import ModelSet, warn_caller
from driftwise._intake.notices import expiry_warning, notice_warnings, notices_of
from driftwise._intake.single import SingleRows
from driftwise._intake.tables import TableIntake
from driftwise._io.reader import Piece
from driftwise._io.sources.frames import (
    FrameKind,
    as_one_column,
    as_table,
    is_pandas,
    named_columns,
)
from driftwise._io.sources.headings import renamed
from driftwise._learners.catalogue import OUTSIDE, Spec, make_spec, spec_from
from driftwise._results.predictions import prediction_table, predictions_in
from driftwise._results.summary import Run
from driftwise._storage import states
from driftwise._storage.layout import packed, unpacked
from driftwise._storage.model_file import load_models
from driftwise._storage.snapshot import describe, rebuild

Features = Mapping[Any, Any]


class _ModelOwner:
    def __init__(
        self, spec: Spec, choice: ModelChoice, risk: RiskOptions | None, roles: Roles
    ) -> None:
        self._own(ModelSet([spec], Settings(roles, choice, risk=risk or RiskOptions())))
        self._models.check_library()

    def _own(self, models: ModelSet) -> None:
        self._models, self._single = models, SingleRows(models)
        self._has_told_of_expiry = False

    def __getstate__(self) -> tuple[Any, ...]:
        with self._models.lock:
            manifest, chunks = packed(describe(self._models))
            parts = [
                [one.pipeline.learner.python_parts() for one in engines]
                for engines in self._models.engines.values()
            ]
            return manifest, self._models.specs, b"".join(one.data for one in chunks), parts

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        manifest, specs, data, parts = state
        self._own(rebuild(unpacked(manifest, memoryview(data)), specs))
        for engines, saved in zip(self._models.engines.values(), parts, strict=True):
            for engine, part in zip(engines, saved, strict=True):
                engine.pipeline.learner.restore_python_parts(part)

    def _copied(self) -> ModelSet:
        return copy.deepcopy(self)._models

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._models.specs[0].title}, {self._models.rows:,} rows>"

    def label_one(self, id: Hashable, y: Any) -> bool:
        """Bring the label of a row that waits for one.

        Parameters
        ----------
        id : hashable
            The id under which the row was forecast.
        y : object
            The label, or the target in regression.

        Returns
        -------
        bool
            False if no row waits under this id. A model that has an id column, or has been a
            stream's, keeps a label whose row has not come.
        """
        with self._models.lock:
            single = self._single
            is_waiting = single.is_waiting(id)
            if not (is_waiting or single.id_index.memory):
                return False
            try:
                label = single.read_label(y, shown(y), id)
            except InputError as error:
                if is_waiting:
                    raise InputError(f"{error}. The row still waits for one") from None
                return False
            if (outcome := single.give(id, label)) is None:
                warn_caller(REASONS["one_off"])
            return outcome in ("matched", "corrected")

    def _hold(self, x: Features, id: Hashable, weight: float) -> Forecast:
        if self._single.is_waiting(id):
            raise InputError(
                f"the id {shown(id)} is already waiting for its label. Give each row its own"
            )
        expired = self._models.expired
        forecast = self._single.hold(x, id, weight).forecast
        self._tell()
        if self._models.expired > expired and not self._has_told_of_expiry:
            self._has_told_of_expiry = True
            self._models.warn(expiry_warning(self._models))
        return forecast

    def _tell(self) -> None:
        """Of what was odd about the last row. The result counts the rest by itself."""
        if self._single.warning and (self._single.absent or self._single.is_new_key):
            self._models.warn(self._single.warning)
        elif self._single.warning:
            warn_caller(self._single.warning)

    def result(self) -> Result:
        """Metrics, outlook, audit and changes, over all the rows that have been learned."""
        with self._models.lock:
            return result_of(self._models, run=Run(list(self._models.doubts)), owner=self)


class Model(_ModelOwner):
    """What every model can do. Make one as a Classifier, Regressor, AMRC or WindowLearner.

    A row is a dict. Values may be numbers, text, booleans or missing, and names may come and go.
    Threads may share a model: its calls take turns.

    Examples
    --------
    >>> import driftwise
    >>> model = driftwise.Classifier("fast")
    >>> isinstance(model, driftwise.Model)
    True
    >>> forecast = model.forecast_one({"amount": 900.0}, id="order-1")
    >>> model.label_one("order-1", "fraud")  # whenever the label comes
    True
    >>> model.classes
    ['fraud']
    """

    def __init__(
        self, spec: Spec, choice: ModelChoice, risk: RiskOptions | None, **roles: Any
    ) -> None:
        super().__init__(spec, choice, risk, Roles(given=spec.options.given_column, **roles))

    @property
    def classes(self) -> list[Any]:
        """The labels met so far, in order of first appearance."""
        return list(self._models.schema.labels.values)

    def predict_one(self, x: Features) -> Any:
        """The label or value for a row. Before any label it is None, or 0 for a lone regressor.

        Parameters
        ----------
        x : dict
            The row: each feature's name and value.
        """
        with self._models.lock:
            prediction = self._single.ask(x)
            if self._single.warning:
                self._tell()
            return prediction

    def predict_proba_one(self, x: Features) -> dict[Any, float]:
        """The probability of each class that has been learned.

        Parameters
        ----------
        x : dict
            The row: each feature's name and value.
        """
        with self._models.lock:
            self._require_classes()
            self.predict_one(x)
            return self._single.probabilities()

    def learn_one(self, x: Features, y: Any, w: float = 1.0) -> None:
        """Score the model on a row, then learn it.

        Parameters
        ----------
        x : dict
            The row: each feature's name and value.
        y : object
            The label, or the target in regression. If it is missing, nothing is learned.
        w : float
            The row's weight, 0 or more.
        """
        with self._models.lock:
            self._single.learn(x, y, w)
            if self._single.warning:
                self._tell()

    def forecast_one(
        self, x: Features, id: Hashable | None = None, w: float = 1.0, *, explain: int = 0
    ) -> Forecast:
        """The prediction with its risk, and its set or interval.

        Parameters
        ----------
        x : dict
            The row: each feature's name and value.
        id : hashable, optional
            With an id the row waits for `label_one`, and is then judged on this very forecast. That
            is the way to handle late labels. Without one, nothing changes.
        w : float
            The weight at which a waiting row is scored and learned.
        explain : int
            How many reasons to give for the prediction.
        """
        with self._models.lock:
            self._single.explain(explain)
            try:
                if id is not None:
                    return self._hold(x, id, w)
                forecast = self._single.ask_in_full(x)
                self._tell()
                return forecast
            finally:
                self._single.explain(0)

    def relate_one(self, table: str, x: Features) -> bool:
        """Add a row to one of the related tables that the model was made with.

        Parameters
        ----------
        table : str
            The table's name.
        x : dict
            An event, or an entity's attributes, with its key.

        Returns
        -------
        bool
            False for an event that a table had brought already.
        """
        with self._models.lock:
            if not isinstance(x, Mapping):
                raise InputError(f"a row must be a dict, not a {type(x).__name__}")
            return self._single.relate(table, x)

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row of a table: a Series for pandas, else an array.

        Parameters
        ----------
        X : table
            A pandas, Polars or Arrow table, or a 2-D array.
        """
        with self._models.lock:
            forecasts = self._answers(X).forecasts
            values = forecasts["prediction"]
            if self._models.schema.roles.by:
                values = predictions_in(self._models, forecasts)
            if not self._models.is_regression:
                choices = np.fromiter([*self.classes, None], object)
                values = choices[np.nan_to_num(values, nan=-1).astype(int)]
            return _like(X, values.copy())

    def predict_proba_many(self, X: Any) -> Any:
        """One column for each of `classes`: a DataFrame for pandas, else an array.

        Parameters
        ----------
        X : table
            A pandas, Polars or Arrow table, or a 2-D array.
        """
        with self._models.lock:
            self._require_classes()
            return _like(X, np.nan_to_num(self._answers(X).probabilities), self.classes)

    def forecast_many(self, X: Any, *, explain: int = 0) -> pa.Table:
        """An Arrow table with the columns of `driftwise predict`.

        Parameters
        ----------
        X : table
            A pandas, Polars or Arrow table, or a 2-D array.
        explain : int
            How many reasons to give for each row.
        """
        with self._models.lock:
            answers = self._answers(X, check_explain(explain))
            return prediction_table(self._models, answers, np.arange(len(answers.forecasts)) + 1)

    def forecast_frame(self, X: Any, *, explain: int = 0) -> Any:
        """`forecast_many` as the kind of frame that `X` is, and with its index.

        Parameters
        ----------
        X : table
            A pandas, Polars or Arrow table.
        explain : int
            How many reasons to give for each row.
        """
        return FrameKind(X).like_it(self.forecast_many(X, explain=explain))

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """`learn_one` for each row, in order. If any row is refused, none is learned.

        Parameters
        ----------
        X : table
            A pandas, Polars or Arrow table, or a 2-D array.
        y : array-like
            Each row's label or target.
        w : float or array-like, optional
            One weight for all the rows, or one for each.
        """
        with self._models.lock:
            table, outcomes = self._table(X), {}
            weights: Any = np.full(table.num_rows, w) if w is not None and np.ndim(w) == 0 else w
            for name, values in (
                {"target": y} | ({} if w is None else {"weight": weights})
            ).items():
                column = as_one_column(values, f"{name}s")
                if len(column) != table.num_rows:
                    raise InputError(
                        f"there are {table.num_rows:,} rows but {len(column):,} of {name}s"
                    )
                if is_pandas(X) and is_pandas(values) and not X.index.equals(values.index):
                    self._models.warn(
                        f"the rows and the {name}s have different indexes, and are paired by "
                        "position. To pair them by index, use .loc[X.index]; if position is meant, "
                        "use .to_numpy()"
                    )
                outcomes[name] = column
            intake, schema = TableIntake(self._models), self._models.schema
            if is_foreign(schema, self._models.rows, table.column_names):
                self._models.warn(absence_warning(absent_columns(schema, table.column_names)))
            if batch := intake.take(Piece.of(table), pa.table(outcomes)):
                intake.replay(batch)
            self._single = SingleRows(self._models)
            warnings = notice_warnings(notices_of(self._models), intake.notices_before)
            for warning in warnings + self._models.related.conclude(len(table), may_refuse=False):
                warn_caller(warning)

    def _table(self, X: Any) -> pa.Table:
        """An array's columns are the model's, in order, if the model knows them by name."""
        names, roles = feature_names(self._models.schema), self._models.schema.roles
        renames = self._models.schema.notation.renames
        table = renamed(named_columns(as_table(X, [*roles.named, *names, *renames])), renames)
        if not isinstance(X, np.ndarray) or all(map(str.isdecimal, names)):
            return table
        if table.num_columns != len(names) or roles.time:
            expected = shown([*filter(None, [roles.time]), *names], 200)
            raise InputError(
                f"an array of {table.num_columns} columns does not match the model's, {expected}. "
                "Give a frame with these names"
            )
        return table.rename_columns(names)

    def _answers(self, X: Any, explain: int = 0) -> Answers:
        models, table = self._models, self._table(X)
        schema, names = models.schema, table.column_names
        absent = absent_columns(schema, names)
        if isinstance(X, list):
            absent = unexpectedly_absent(schema, models.rows, names)
        batch, answers = TableIntake(models).ask(Piece.of(table), explain)
        new_key = models.new_key_warning(batch.keys.names if batch.keys else ())
        doubts = [absent and absence_warning(absent), new_key, *models.estimator_doubts()]
        for doubt in filter(None, doubts):
            models.warn(str(doubt))
        if models.related.tables:
            for doubt in models.related.conclude_questions(len(table), batch.late_time):
                warn_caller(doubt)
        return answers

    def _require_classes(self) -> None:
        if self._models.is_regression:
            raise InputError(
                "a regression model has no class probabilities. forecast_one gives an interval"
            )


def _like(frame: Any, values: Any, columns: list[Any] | None = None) -> Any:
    if not is_pandas(frame):
        return values
    import pandas

    if columns is None:
        return pandas.Series(values, frame.index).infer_objects()
    return pandas.DataFrame(values, frame.index, columns)


class Classifier(Model):
    """Predicts a label.

    Parameters
    ----------
    model : str or estimator
        A name or a spec, such as "fast" or "auto:label_history=false", or a scikit-learn estimator.
    seed : int
        The same seed gives the same result.
    risk : RiskOptions, optional
        How risk is reported.
    text : sequence of str
        Features to read as free text, even if they do not look like it.
    increasing : sequence of str
        Features with which the chance of the positive class never falls.
    decreasing : sequence of str
        Features with which it never rises.
    positive : object, optional
        The positive class, unless it is 1, True or "yes".
    groups : str, optional
        A feature for each of whose values the result has figures.
    **options
        The model's options, which `driftwise models` lists.

    Examples
    --------
    >>> import driftwise
    >>> model = driftwise.Classifier("fast", label_history=False)
    >>> for amount, label in [(9.5, "fine"), (900, "fraud"), (12, "fine"), (870, "fraud")] * 10:
    ...     model.learn_one({"amount": amount, "shop": "A"}, label)
    >>> model.predict_one({"amount": 910.0, "shop": "A"})
    'fraud'
    """

    def __init__(
        self,
        model: Any = "auto",
        *,
        seed: int = 0,
        risk: RiskOptions | None = None,
        text: Sequence[str] = (),
        increasing: Sequence[str] = (),
        decreasing: Sequence[str] = (),
        positive: Any = None,
        groups: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            spec_from(model, options), ModelChoice(task="classify", seed=seed), risk, text=text,
            increasing=increasing, decreasing=decreasing, positive=positive, groups=groups,
        )  # fmt: skip


class Regressor(Model):
    """Predicts a number.

    Parameters
    ----------
    model : str or estimator
        A name or a spec, such as "fast" or "auto:label_history=false", or a scikit-learn estimator.
    seed : int
        The same seed gives the same result.
    risk : RiskOptions, optional
        How risk is reported.
    text : sequence of str
        Features to read as free text, even if they do not look like it.
    estimate : {"median", "mean"}
        What the prediction is. Only means add up.
    quantiles : sequence of float
        Levels, such as [0.1, 0.9], whose values each forecast also gives.
    increasing : sequence of str
        Features with which the prediction never falls.
    decreasing : sequence of str
        Features with which it never rises.
    groups : str, optional
        A feature for each of whose values the result has figures.
    **options
        The model's options, which `driftwise models` lists.

    Examples
    --------
    >>> import driftwise
    >>> model = driftwise.Regressor("sgd")
    >>> for rooms in [1, 2, 3, 4] * 100:
    ...     model.learn_one({"rooms": rooms}, 10.0 * rooms)
    >>> round(model.predict_one({"rooms": 3}))
    30
    """

    def __init__(
        self,
        model: Any = "auto",
        *,
        seed: int = 0,
        risk: RiskOptions | None = None,
        text: Sequence[str] = (),
        estimate: str = "median",
        quantiles: Sequence[float] = (),
        increasing: Sequence[str] = (),
        decreasing: Sequence[str] = (),
        groups: str | None = None,
        **options: Any,
    ) -> None:
        choice = ModelChoice(task="regress", estimate=estimate, quantiles=quantiles, seed=seed)
        super().__init__(
            spec_from(model, options), choice, risk, text=text, increasing=increasing,
            decreasing=decreasing, groups=groups,
        )  # fmt: skip


class AMRC(Model):
    """An adaptive minimax risk classifier [1]_, whose forecasts carry `minimax_risk`.

    Parameters
    ----------
    seed : int
        The same seed gives the same result.
    risk : RiskOptions, optional
        How risk is reported.
    **options
        The options of `amrc`, such as `rule="randomized"` or `order=2`. With `features="learned"`
        it is as accurate as the default model.

    References
    ----------
    .. [1] Álvarez, Mazuelas and Lozano. Minimax Classification under Concept Drift with
       Multidimensional Adaptation and Performance Guarantees. ICML 2022.

    Examples
    --------
    >>> import driftwise
    >>> model = driftwise.AMRC()
    >>> for level, label in [(0.1, "low"), (0.9, "high")] * 50:
    ...     model.learn_one({"level": level}, label)
    >>> forecast = model.forecast_one({"level": 0.9})
    >>> forecast.prediction, forecast.minimax_risk < 0.5
    ('high', True)
    """

    def __init__(self, *, seed: int = 0, risk: RiskOptions | None = None, **options: Any) -> None:
        super().__init__(make_spec("amrc", options), ModelChoice(task="classify", seed=seed), risk)


class WindowLearner(Model):
    """Fits a hypothesis class on a window of recent rows that a schedule chooses [1]_.

    Parameters
    ----------
    hypothesis : {"linear", "stump"}, FiniteClass or scikit-learn estimator
        What is fitted on the window.
    schedule : str
        "adaptive", "fixed", or one of the paper's: "mixing", "known-drift", "constant-drift" and
        "stationary".
    task : {"classify", "regress"}, optional
        By default it classifies, unless the estimator is a regressor.
    seed : int
        The same seed gives the same result.
    risk : RiskOptions, optional
        How risk is reported.
    **options
        The options of `window`, such as `rule="randomized"`, or `size=500` for the fixed schedule.

    References
    ----------
    .. [1] Hanneke and Yang. Statistical Learning under Nonstationary Mixing Processes.

    Examples
    --------
    >>> import driftwise
    >>> model = driftwise.WindowLearner("stump", "fixed", size=10)
    >>> for cut in (3, 7):  # the rule changes
    ...     for level in range(10):
    ...         model.learn_one({"level": level}, "high" if level > cut else "low")
    >>> model.predict_one({"level": 5})
    'low'
    """

    def __init__(
        self,
        hypothesis: Any = "linear",
        schedule: str = "adaptive",
        *,
        task: str | None = None,
        seed: int = 0,
        risk: RiskOptions | None = None,
        **options: Any,
    ) -> None:
        spec = make_spec("window", {"hypothesis": hypothesis, "schedule": schedule, **options})
        if task is None:
            tags = getattr(hypothesis, "__sklearn_tags__", None)
            task = "regress" if tags and tags().estimator_type == "regressor" else "classify"
        super().__init__(spec, ModelChoice(task=task, seed=seed), risk)


class Monitor(_ModelOwner):
    """The same risk, sets, outlook and audit for a model of your own, from its predictions.

    Parameters
    ----------
    task : {"classify", "regress"}
        Whether your model predicts labels or numbers.
    risk : RiskOptions, optional
        How risk is reported.
    estimate : {"median", "mean"}
        What your model's numbers are meant to be.
    quantiles : sequence of float
        The levels of the quantiles that your model gives, if any.

    Examples
    --------
    >>> import driftwise
    >>> monitor = driftwise.Monitor()
    >>> for order in range(100):
    ...     forecast = monitor.watch_one(order, "fine", probability=0.9)
    ...     found = monitor.label_one(order, "fraud" if order % 10 == 9 else "fine")
    >>> monitor.result().models[0]["error"]
    0.1
    """

    def __init__(
        self,
        task: str = "classify",
        *,
        risk: RiskOptions | None = None,
        estimate: str = "median",
        quantiles: Sequence[float] = (),
    ) -> None:
        choice = ModelChoice(task=task, estimate=estimate, quantiles=quantiles)
        columns = [quantile_name(level) for level in choice.quantiles]
        roles = Roles(given="prediction", probability="probability", quantile_columns=columns)
        super().__init__(make_spec(OUTSIDE, {}), choice, risk, roles)
        self._models.add_baselines()

    def watch_one(
        self,
        id: Hashable,
        prediction: Any,
        probability: float | None = None,
        x: Features | None = None,
        quantiles: Mapping[float, float] | None = None,
    ) -> Forecast:
        """Note a prediction, which then waits for `label_one`.

        Parameters
        ----------
        id : hashable
            The name by which `label_one` will find this row.
        prediction : object
            The label or value that your model gave.
        probability : float, optional
            Your model's own probability for that prediction. It makes the risk sharper.
        x : dict, optional
            The row's inputs, to be watched for changes.
        quantiles : dict, optional
            Your model's value at each of the monitor's levels.
        """
        with self._models.lock:
            roles = self._models.schema.roles
            said = {roles.given: prediction, roles.probability: probability}
            if roles.score:
                raise InputError("this monitor reads a score from tables. Use driftwise.monitor")
            said.pop(None, None)
            levels, quantiles = self._models.task.quantiles, quantiles or {}
            if set(quantiles) != set(levels):
                raise InputError(f"`quantiles` must have a value for each of {shown(levels)}")
            said |= dict(zip(roles.quantile_columns, map(quantiles.get, levels), strict=True))
            return self._hold({**(x or {}), **said}, id, 1.0)


def models_of(saved: Any) -> ModelSet:
    """A copy of a model's, or a model file's. A model set is used as it is."""
    if isinstance(saved, ModelSet):
        return saved
    return saved._copied() if isinstance(saved, _ModelOwner) else load_models(saved)


def wrap(models: ModelSet) -> Any:
    """The public object for a model set."""
    kinds = {"amrc": AMRC, "window": WindowLearner, OUTSIDE: Monitor}
    owner: _ModelOwner = object.__new__(
        kinds.get(models.specs[0].name, Regressor if models.is_regression else Classifier)
    )
    owner._own(models)
    return owner


def save(model: Model | Monitor, path: PathLike) -> None:
    """Write a model, with its risk state, metrics and pending labels. The write is atomic.

    It waits for any run that is saving to this file, and keeps the file's earlier state.

    Parameters
    ----------
    model : Model or Monitor
        Not a River model, nor a `WindowLearner` of your own Python objects.
    path : path
        The file to write. Only an earlier model is replaced.

    Examples
    --------
    >>> import driftwise
    >>> from pathlib import Path
    >>> driftwise.save(driftwise.Classifier("sgd"), "model.dw")
    >>> Path("model.dw").exists()
    True
    """
    if not isinstance(model, _ModelOwner):
        raise InputError(
            f"save takes a driftwise model and then a path; got a {type(model).__name__}"
        )
    states.save_models(model._models, path)


def load(path: PathLike, model: Any = None, *, model_version: str | None = None) -> Any:
    """Read a model that goes on exactly where it was saved. No code in the file is run.

    Parameters
    ----------
    path : path
        A model file of this release or an earlier one, from a source that you trust.
    model : str, estimator, a new model, or a list of them, optional
        Each saved model that holds an estimator, named again so that its code may run.
    model_version : str, optional
        Read the kept state that has this version, as an answer gives it.

    Returns
    -------
    Model or Monitor
        The model as it was saved.

    Examples
    --------
    >>> import driftwise
    >>> model = driftwise.Classifier("sgd")
    >>> model.learn_one({"amount": 12.5}, "fine")
    >>> driftwise.save(model, "model.dw")
    >>> driftwise.load("model.dw").predict_one({"amount": 9.0})
    'fine'
    """
    listed = model if isinstance(model, list | tuple) else [] if model is None else [model]
    named = [one._models.specs[0] if isinstance(one, Model) else one for one in listed]
    (models := opened(path, named, model_version)).check_named()
    return wrap(models)
