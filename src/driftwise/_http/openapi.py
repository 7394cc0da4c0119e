"""The service's description, in OpenAPI 3.1."""

from typing import Any

from driftwise import __version__
from driftwise._base.limits import JSON_DEPTH
from driftwise._config.settings import OPTIONS, takes
from driftwise._config.spelling import flag_of, in_flags
from driftwise._http import limits
from driftwise._results.health.findings import STATUSES

Json = dict[str, Any]


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _field(types: str, description: str, **rules: Any) -> Json:
    names = types.split()
    return {"type": names if len(names) > 1 else names[0], "description": description, **rules}


def _object(properties: Json, *required: str, **rules: Any) -> Json:
    return {"type": "object", "properties": properties, "required": list(required), **rules}


def _flag(name: str) -> str:
    return f"{flag_of(name)}: {in_flags(OPTIONS[name].help)}"


_LABEL = "string number boolean"
_ID = _field("string integer", 'Names the row. 7 and "7" are one id.', maxLength=1000)
_ROW = _field(
    "object",
    f"The features by name. Objects and lists, to {JSON_DEPTH} levels, become columns such as "
    "card.country.",
)
_FORECAST = {
    "id": _ID,
    "prediction": _field(f"{_LABEL} null", "Null before any label, or if the model abstains."),
    "risk": _field("number null", "The chance of a mistake, or the expected absolute error."),
    "probabilities": _field("object", "Of each class.", additionalProperties={"type": "number"}),
    "set": _field(
        "array null",
        "Labels that hold the truth at the stated coverage, the prediction first.",
        items={"type": _LABEL.split()},
    ),
    "lower": _field("number null", "In regression, the lower end of the interval."),
    "upper": _field("number null", "Its upper end."),
    "abstained": _field("boolean", "The prediction was withheld for its risk."),
    "untrained": _field("boolean", "The model, or this key's, has learned no label yet."),
    "minimax_risk": _field("number", "The worst-case chance of a mistake, if it is certified."),
    "window": _field("integer", "How many rows back a window learner looked."),
    "stride": _field("integer", "The spacing of the rows that it used."),
    "reasons": _field("string", f"With {_flag('explain')}"),
    "effects": _field(
        "array",
        "The reasons as data.",
        items=_object(
            {
                "column": _field("string", "The input, with all that is made from it."),
                "value": _field("string null", "What the row had there."),
                "effect": _field("number", "On the log-odds, or in a quantity's units."),
            },
            "column",
            "value",
            "effect",
        ),
    ),
    "model_version": _field(
        "string", "The rows that the model had met, and a digest of its learning."
    ),
    "alert": _field("boolean", f"Whether to review this row. With costs, or {_flag('alerts')}"),
    "suspect": _field("string", "What in the row looks like an accident, and is held."),
    "warning": _field("string", "What was odd about the row: its time, weight, id or columns."),
}
_QUANTILES: Json = {
    "patternProperties": {r"^q0\.[0-9]+$": _field("number null", f"With {_flag('quantiles')}")},
    "additionalProperties": False,
}
_RECEIPT = {
    "learned": _field("boolean", "Whether the label was learned."),
    "added": _field("boolean", "Of a related row. False if a table had brought it already."),
    "held": _field("boolean", "The label came first, and waits for its row."),
    "reason": _field("string", "Why the label was not learned."),
}
_MODEL = {
    "name": _field("string", "The model's spec."),
    "scored": _field("integer", "Rows scored against their labels."),
    "error": _field("number null", "For classes, the share of mistakes."),
    "mae": _field("number null", "For a quantity, the mean absolute error."),
    "mean_risk": _field("number null", "The mean risk of the scored rows."),
    "coverage": _field("number null", "The share of labels within their set or interval."),
    "outlook": _field("object", "The limit on the next block's mean loss, and its record."),
    "audit": _field("array", "Each bound, promised and observed.", items={"type": "object"}),
}
_ALARM = {
    "kind": {"enum": ["error", "input", "score"]},
    "feature": _field("string null", "The input that changed."),
    "row": _field("integer", "Where the change began."),
    "ended": _field("boolean", "Whether it is over."),
}
_FINDING = {
    "kind": _field("string", "What changed, such as skill, label_rate or input."),
    "severity": {"enum": ["failing", "warning"]},
    "since": _field("string integer null", "A time or, for rows with no dates, a row."),
    "message": _field("string", "In words."),
    "size": _field("number null", "How many times the usual it is, or how many rows it concerns."),
    "remedy": _field("string", "What settles it."),
    "feature": _field("string null", "The column that it concerns."),
    "segment": _field("string null", "The value of that column."),
}
_HEALTH = {
    "status": {"enum": list(STATUSES)},
    "message": _field("string", "What the status means here."),
    "lately": _field("string null", "Its recent loss against a baseline's, in words."),
    "findings": _field("array", "The worst first.", items=_object(_FINDING, *_FINDING)),
}
_RESULT = {
    "health": _object(_HEALTH, *_HEALTH, description="How the model is doing now."),
    "periods": _field("array", "Its figures by calendar period.", items={"type": "object"}),
    "rows": _field("integer", "Rows that the model has met."),
    "model_version": _field("string", "Of the model as it stands."),
    "groups": _field("array", f"With {_flag('groups')}", items={"type": "object"}),
    "task": {"enum": ["classify", "regress"]},
    "pending": _field("integer", "Rows that wait for their labels."),
    "expired": _field("integer", "Rows given up while they waited."),
    "models": _field("array", "The model, then its baselines.", items=_object(_MODEL, "name")),
    "alarms": _field("array", "The most important first.", items=_object(_ALARM, *_ALARM)),
    "related": _field("array", "Each related table, if any.", items={"type": "object"}),
    "irregular": _field("object", "How many rows were not taken as they came, by cause."),
    "warnings": _field("array", "Doubts about the data.", items={"type": "string"}),
}
_SCHEMAS = {
    "Event": _object(
        {
            "id": _ID,
            "x": _ROW,
            "y": _field(f"{_LABEL} null", "The label. Null, beside a row, is no label."),
            "weight": _field("number", "The row's weight; 1 by default.", minimum=0),
            "table": _field("string", "The related table of which x is a row. Give no label."),
        },
        "id",
        anyOf=[{"required": ["x"]}, {"required": ["y"]}],
        dependentRequired={"weight": ["x"], "table": ["x"]},
        additionalProperties=False,
    ),
    "Question": _object({"id": _ID, "x": _ROW}, "x", additionalProperties=False),
    "Answer": _object(
        _FORECAST | _RECEIPT,
        "id",
        anyOf=[
            {"required": ["prediction", "risk"]},
            {"required": ["learned"]},
            {"required": ["added"]},
        ],
        **_QUANTILES,
    ),
    "Forecast": _object(_FORECAST, "prediction", "risk", **_QUANTILES),
    "Error": _object(
        {
            "id": _field("string integer null", "Of the event, if it had a usable one."),
            "error": _field("string", "The cause and the remedy."),
        },
        "error",
        additionalProperties=False,
    ),
    "Health": _object({"status": {"const": "ready"}}, "status"),
    "Result": _object(
        _RESULT,
        *(name for name in _RESULT if name not in ("related", "groups")),
        description="As `driftwise evaluate --json` prints it.",
    ),
}

_EXAMPLE_ROW = {"amount": 912.5, "shop": "A17"}
_EXAMPLE_FORECAST = {
    "prediction": "fine",
    "risk": 0.04,
    "probabilities": {"fine": 0.96, "fraud": 0.04},
    "set": ["fine"],
}
_EXAMPLE_ERROR = {"id": "a3", "error": 'an event needs "x", a row to predict, or "y", a label'}


def _content(schema: Json, media_type: str = "application/json", **examples: Any) -> Json:
    named = {"examples": {name: {"value": value} for name, value in examples.items()}}
    return {"content": {media_type: {"schema": schema} | (named if examples else {})}}


def _response(description: str, schema: Json, **options: Any) -> Json:
    return {"description": description} | _content(schema, **options)


def _refusal(description: str) -> Json:
    return _response(description, _ref("Error"))


_RETRY = {"headers": {"Retry-After": {"description": "Seconds.", "schema": {"type": "integer"}}}}
_GUARDED = {
    "403": _refusal("On loopback: a foreign Host, or a post from another site's page."),
    "401": _refusal("The token is missing or wrong."),
}
_NO_REPORT = {"503": _refusal("No report can be made just now.") | _RETRY}


def _post(name: str, summary: str, asked: str, given: str, sent: Json, received: Json) -> Json:
    many = {"type": "array", "items": _ref(asked), "maxItems": limits.REQUEST_EVENTS}
    answers = {"type": "array", "items": {"oneOf": [_ref(given), _ref("Error")]}}
    responses = {
        "200": _response(
            "The answer, or a list of them in order. In a list, a bad item fails alone.",
            {"oneOf": [_ref(given), answers]},
            **received,
        ),
        "400": _refusal("The body is not JSON in UTF-8, or is nested too deeply to be read."),
        "408": _refusal(f"The body took over {limits.BODY_SECONDS} seconds to arrive."),
        "413": _refusal(f"Over {limits.BODY_BYTES:,} bytes, or {limits.REQUEST_EVENTS:,} items."),
        "422": _refusal("The one item is bad. Nothing has changed."),
        "503": _refusal("The queue is full, or the disk fails. Send it again.") | _RETRY,
    }
    operation = {
        "operationId": name,
        "summary": summary,
        "requestBody": {"required": True} | _content({"oneOf": [_ref(asked), many]}, **sent),
        "responses": responses | _GUARDED,
    }
    return {"post": operation}


def _get(name: str, summary: str, success: Json, refusals: Json, **rest: Any) -> Json:
    responses = {"200": success} | refusals
    return {"get": {"operationId": name, "summary": summary, "responses": responses, **rest}}


def _paths() -> Json:
    return {
        "/events": _post(
            "sendEvents",
            "Predict rows and learn labels. An event is answered once it is on disk, and gets the "
            "same answer if it is sent again.",
            "Event",
            "Answer",
            {
                "row": {"id": "a1", "x": _EXAMPLE_ROW},
                "label": {"id": "a1", "y": "fine"},
                "list": [{"id": "a2", "x": _EXAMPLE_ROW}, {"id": "a2", "y": "fraud"}],
            },
            {
                "row": {"id": "a1"} | _EXAMPLE_FORECAST,
                "label": {"id": "a1", "learned": True},
                "list": [{"id": "a2"} | _EXAMPLE_FORECAST, _EXAMPLE_ERROR],
            },
        ),
        "/predict": _post(
            "predict",
            "Predict rows, and store nothing.",
            "Question",
            "Forecast",
            {"row": {"x": _EXAMPLE_ROW}, "list": [{"id": "q1", "x": _EXAMPLE_ROW}]},
            {"row": _EXAMPLE_FORECAST, "list": [{"id": "q1"} | _EXAMPLE_FORECAST]},
        ),
        "/health": _get(
            "getHealth",
            "Whether events can be answered and stored. It needs no token, and takes any Host.",
            _response("Ready.", _ref("Health"), ready={"status": "ready"}),
            {"503": _refusal("The disk fails, or the stream is stuck.") | _RETRY},
            security=[],
        ),
        "/metrics": _get(
            "getMetrics",
            "Health, events, latency, waiting labels, loss, risk and alarms.",
            _response("Prometheus's text format.", {"type": "string"}, media_type="text/plain"),
            _GUARDED,
        ),
        "/result": _get(
            "getResult",
            "The running model's figures.",
            _response("They cover every event answered so far.", _ref("Result")),
            _GUARDED | _NO_REPORT,
        ),
        "/": _get(
            "getReport",
            "The running model's report.",
            _response("One page that needs no other.", {"type": "string"}, media_type="text/html"),
            _GUARDED | _NO_REPORT,
        ),
        "/openapi.json": _get(
            "getDescription",
            "This description.",
            _response("OpenAPI 3.1.", {"type": "object"}),
            _GUARDED,
        ),
    }


def specification(has_token: bool) -> Json:
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "driftwise",
            "version": __version__,
            "description": "A live model: rows and their late labels in, predictions out.",
        },
        "x-options": [
            _flag(one.name) for one in OPTIONS.values() if one.is_flag and takes("serve", one)
        ],
        "paths": _paths(),
        "components": {
            "schemas": _SCHEMAS,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if has_token else [],
    }
