"""The routes, limits and guards of `driftwise serve`."""

import functools
import http.client
import itertools
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest
import schemathesis
import typer.main
from helpers import cli, messy_frame, rows_of, timeless
from hypothesis import given, settings
from schemathesis.checks import CHECKS, load_all_checks
from servers import environment, serving

import driftwise
from driftwise._api.serving import predict_lines, probe_disk
from driftwise._cli.app import app_for
from driftwise._http import limits
from driftwise._storage.model_file import to_bytes

_numbers = itertools.count()


def new_rows(count):
    return [{"id": f"n{next(_numbers)}", "x": {"a": index}} for index in range(count)]


def events_of(frame):
    return [{"id": index, "x": x, "y": y} for index, (x, y) in enumerate(rows_of(frame))]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served"), "--model", "sgd") as server:
        server.send([row | {"y": "ny"[row["x"]["a"] % 2]} for row in new_rows(30)])
        yield server


@pytest.mark.filterwarnings("ignore:.*are absent")
def test_answers_and_result_are_those_of_the_stream(tmp_path):
    hostile = '<script>alert("x")</script>\n\\'
    frame = messy_frame(rows=1500).fillna(0.0).replace({"y": {"very": "error", "no": hostile}})
    frame[hostile] = frame.a + 1000 * (frame.index > 1000)
    events = [*events_of(frame), *new_rows(7)]
    with driftwise.Stream(tmp_path / "direct", model="fast", coverage=0.8) as stream:
        expected, result = stream.process_many(events), stream.result().to_dict()
    options = "--model", "fast", "--coverage", 0.8, "--save", tmp_path / "model.dw"
    with serving(tmp_path / "served", *options) as server:
        assert server.get("/result").json()["rows"] == 0
        answers = server.send(events[:1400])
        for event in events[1400:1420]:
            (said,) = server.send([{"x": event["x"]}], "/predict")
            answers.append(server.send(event))
            assert answers[-1] == said | {"id": event["id"], "learned": True}
        assert answers + server.send(events[1420:]) == expected
        assert server.send(events[5]) == expected[5]
        assert timeless(server.get("/result").json()) == timeless(result)

        page = server.get("/")
        assert "1,507 rows" in page.text
        assert page.headers["content-type"].startswith("text/html")
        assert "<script>alert(" not in page.text

        metrics, lead = server.metrics(), result["models"][0]
        assert metrics["driftwise_events_total"] == 1508
        assert metrics["driftwise_bad_events_total"] == 0
        assert metrics["driftwise_predictions_total"] == 20
        assert metrics["driftwise_request_seconds_count /events"] == 23
        assert metrics["driftwise_pending_labels"] == 7
        assert metrics["driftwise_loss fast"] == lead["error"]
        assert metrics["driftwise_risk"] == lead["mean_risk"]
        assert metrics["driftwise_alarms input"] >= metrics[f"driftwise_input_alarms {hostile}"] > 0
    assert driftwise.load(tmp_path / "model.dw").result().rows == 1507


def test_many_clients_share_commits(server):
    rows, before = new_rows(640), server.metrics()

    def client(own):
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        answers = []
        for event in [*own, *({"id": row["id"], "y": "ny"[row["x"]["a"] % 2]} for row in own)]:
            connection.request("POST", "/events", json.dumps(event))
            answers.append(json.load(connection.getresponse()))
        connection.close()
        return answers[: len(own)], answers[len(own) :]

    shares = [rows[first::32] for first in range(32)]
    with ThreadPoolExecutor(32) as clients:
        replies = list(clients.map(client, shares))
    for own, (forecasts, receipts) in zip(shares, replies, strict=True):
        assert receipts == [{"id": row["id"], "learned": True} for row in own]
        assert forecasts == server.send(own)
    grown = {name: value - before.get(name, 0) for name, value in server.metrics().items()}
    assert grown["driftwise_rows_total"] == grown["driftwise_scored_rows_total"] == 640
    assert grown["driftwise_commits_total"] < 2 * 640


def test_predictions_and_probes_leave_no_trace(tmp_path):
    questions = [
        {"x": {"t": "13/02/2024 10:00", "shop": "A", "a": "1,5", "new": "unseen"}},
        {"x": {"t": "2024-02-13T10:00Z", "shop": "unmet", "a": "many words in this one cell"}},
    ]
    # One label is due before the questions' time.
    columns = {"t": ["2024-01-01", "2024-01-03"], "known": ["2024-01-02", "2024-01-09"]}
    frame = pd.DataFrame(columns | {"shop": "A", "a": [1, 2], "y": [3.5, 4.5]})
    roles = {"by": "shop", "time": "t", "label_time": "known"}
    model = driftwise.evaluate(frame, "y", model="sgd", task="regress", **roles).model
    with driftwise.Stream(tmp_path, resume=model) as stream:
        before = to_bytes(stream._models)
        answers = predict_lines(stream, map(json.dumps, questions))
        probe_disk(stream, 1000)
        known, unmet = (json.loads(one)["prediction"] for one in answers)
        assert known > 0 and unmet is None
        assert to_bytes(stream._models) == before


def nested(depth):
    return '{"a": ' * depth + "1" + "}" * depth


BAD_EVENTS = {
    '{"x": {}}': 'needs an "id"',
    '{"id": "b", "X": {}}': "Did you mean 'x'",
    '{"id": "b", "x": {"a": 1, "a": 2}}': "duplicate",
    '{"id": "b", "x": {"new": 1}, "weight": -1}': "weight",
    '{"id": "b", "x": {"a": ' + "9" * 5000 + "}}": "digits",
    f'{{"id": "b", "x": {nested(33)}}}': "limit of 32 levels",
    f'{{"id": "b", "x": {nested(900)}}}': "limit of 32 levels",
    f'{{"id": "b", "y": {nested(900)}}}': "not a single value",
    "null": "object",
}
BAD_QUESTIONS = {
    "{}": 'needs "x"',
    '{"x": [1]}': "must be an object",
    '{"x": {}, "y": 1}': "no key 'y'",
    f'{{"x": {nested(33)}}}': "limit of 32 levels",
}
BAD_BODIES = [
    (b"", 400, "not JSON"),
    (b'{"id": 1, "x": {}}\n{"id": 2, "x": {}}', 400, "not JSON"),
    (b'[{"id": 1, "x": {}},]', 400, "not JSON"),
    (b'[{"id": 1, "x": {}}', 400, "not JSON"),
    (b'[{"id": 1, "x": {}}] 2', 400, "not JSON"),
    ('{"id": "é", "x": {}}'.encode("latin-1"), 400, "not UTF-8"),
    (b"[" * 100_000, 400, "limit of 32 levels"),
    (json.dumps(new_rows(limits.REQUEST_EVENTS + 1)), 413, "limit of 10,000 events"),
    (b" " * limits.BODY_BYTES + b"{}", 413, "limit of 4,000,000 bytes"),
]


def test_bad_input_is_refused_with_its_cause_and_changes_nothing(server):
    before = server.get("/result").json()
    for route in ("/events", "/predict"):
        for body, status, cause in BAD_BODIES:
            response = server.post(route, content=body)
            assert (response.status_code, cause in response.json()["error"]) == (status, True)
        for body, cause in (BAD_EVENTS if route == "/events" else BAD_QUESTIONS).items():
            response = server.post(route, content=body)
            assert (response.status_code, cause in response.json()["error"]) == (422, True)
    of_unknown_length = (b" " * 100_000 for _ in range(41))
    assert server.post("/events", content=of_unknown_length).status_code == 413
    server.begin(100, b'{"id": "cut", "x": {}}').close()
    assert "POST /events" in server.get("/nowhere").json()["error"]
    assert server.get("/events").status_code == 405
    assert server.get("/result").json() == before


def test_a_bad_event_in_a_list_fails_alone(server):
    first, last = map(json.dumps, new_rows(2))
    body = "\ufeff [\r\n" + " ,\t".join([first, *BAD_EVENTS, last]) + "\n]\n"
    answers = server.post("/events", content=body).json()
    assert ["error" in answer for answer in answers] == [False, *[True] * len(BAD_EVENTS), False]
    assert server.send([]) == []
    assert len(server.send([{}] * limits.REQUEST_EVENTS)) == limits.REQUEST_EVENTS


@pytest.mark.parametrize(
    ("headers", "read", "write"),
    [
        ({"Host": "LocalHost:9000"}, 200, 200),
        ({"Host": "[::1]:9000", "Origin": "http://[::1]:9000"}, 200, 200),
        ({"Host": "shop.example"}, 403, 403),
        ({"Host": "127.0.0.1.shop.example"}, 403, 403),
        ({"Host": "shop.example", "Origin": "http://shop.example"}, 403, 403),
        ({"Origin": "https://shop.example"}, 200, 403),
        ({"Origin": "http://127.0.0.1:1"}, 200, 403),
        ({"Origin": "null"}, 200, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 200, 403),
    ],
)
def test_loopback_refuses_other_sites(server, headers, read, write):
    rows = server.get("/result").json()["rows"]
    assert server.post("/events", json=new_rows(1), headers=headers).status_code == write
    assert server.get("/result", headers=headers).status_code == read
    assert server.get("/result").json()["rows"] == rows + (write == 200)


def test_only_health_needs_no_host_header(server):
    def status(path):
        with socket.create_connection(("127.0.0.1", server.port), 120) as connection:
            connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            return connection.recv(1000).split()[1]

    assert (status("/health"), status("/result")) == (b"200", b"403")
    assert server.get("/health", headers={"Host": "probe.example"}).status_code == 200


def test_the_token_guards_all_but_health_and_is_never_shown(tmp_path):
    token = "3f9c1b7e-secret"
    with serving(tmp_path, "--model", "sgd", "--host", "0.0.0.0", token=token) as server:
        server.client.headers["Host"] = "scores.example"
        right = {"Authorization": f"Bearer {token}"}
        described = server.get("/openapi.json", headers=right).json()
        assert described["security"] == [{"token": []}]
        for path, operations in described["paths"].items():
            call = functools.partial(server.client.request, *operations, path, json={"x": {}})
            for wrong in (
                "",
                token,
                f"Basic {token}",
                f"Bearer {token}0",
                "Bearer",
                b"Bearer \xe9",
            ):
                response = call(headers={"Authorization": wrong}, params={"token": token})
                assert response.status_code == (200 if path == "/health" else 401)
                assert token not in response.text
        assert server.get("/nowhere").headers["WWW-Authenticate"] == "Bearer"
        assert server.post("/events", json=new_rows(1), headers=right).status_code == 200
    assert token not in server.log
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert token.encode() not in stored


def test_a_start_that_is_refused_makes_no_folder(tmp_path):
    refused = functools.partial(cli, "serve", "--state", tmp_path / "state", status=2)
    assert "DRIFTWISE_TOKEN" in refused("--host", "0.0.0.0", env=environment()).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another port" in refused("--port", taken.getsockname()[1]).stderr
    code = "import sys; sys.modules['uvicorn'] = None; from driftwise._cli.app import main; main()"
    command = [sys.executable, "-c", code, "serve", "--state", tmp_path / "state"]
    assert "needs the serve extra" in subprocess.run(command, capture_output=True).stderr.decode()
    assert not (tmp_path / "state").exists()


def test_serve_has_every_option_of_stream():
    commands = typer.main.get_command(app_for()).commands
    serve, stream = ({one.name for one in commands[name].params} for name in ("serve", "stream"))
    assert serve == stream | {"host", "port"}


def test_reports_go_on_after_their_process_is_lost(server):
    result = server.get("/result").json()
    (reporter,) = psutil.Process(server.process.pid).children()
    reporter.kill()
    assert server.send({"x": {}}, "/predict")["prediction"]
    if (response := server.get("/result")).status_code == 503:  # if it was still ending
        response = server.get("/result")
    assert response.json() == result


@pytest.mark.parametrize(
    "path", ["/events", "/predict", "/health", "/metrics", "/result", "/openapi.json", "/"]
)
def test_the_service_keeps_to_its_description(server, path):
    schema = schemathesis.openapi.from_dict(server.get("/openapi.json").json())
    schema.validate()
    (operation,) = schema[path].values()
    load_all_checks()
    # An event may fit the schema and be refused for a used id; in a list, a bad one gets a 200.
    unfit = CHECKS.get_by_names(["positive_data_acceptance", "negative_data_rejection"])
    modes = (
        schemathesis.GenerationMode if operation.body else [schemathesis.GenerationMode.POSITIVE]
    )
    for mode in modes:

        @settings(max_examples=settings().max_examples // 3 if operation.body else 1)
        @given(operation.as_strategy(generation_mode=mode))
        def check(case):
            case.call_and_validate(base_url=server.url, excluded_checks=unfit, timeout=120)

        check()
    for example in operation.definition.raw.get("requestBody", {}).get("content", {}).values():
        for sent in example["examples"].values():
            assert '"error"' not in json.dumps(server.send(sent["value"], path))
