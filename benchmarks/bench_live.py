"""The live stream, and keyed work."""

import json
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from common import COMMAND, WORK, large_frame, process, publish

import driftwise

EVENTS, LABEL_LAG = 2_000_000, 500


def event_lines(rows):
    frame = large_frame(rows)
    labels = frame.pop("target").tolist()
    for index, values in enumerate(frame.itertuples(index=False)):
        yield json.dumps({"id": f"r{index}", "x": values._asdict()}) + "\n"
        if index >= LABEL_LAG:
            yield json.dumps({"id": f"r{index - LABEL_LAG}", "y": labels[index - LABEL_LAG]}) + "\n"


def start(folder, source):
    return subprocess.Popen(
        [*COMMAND, "stream", "--state", folder], stdin=source, stdout=subprocess.PIPE, text=True
    )


def piped():
    with (WORK / "events.jsonl").open("w") as file:
        file.writelines(event_lines((EVENTS + LABEL_LAG) // 2))
    with tempfile.TemporaryDirectory(dir=WORK) as folder, (WORK / "events.jsonl").open() as source:
        started, child, memory, disk = time.perf_counter(), start(folder, source), [], []
        for count, _ in enumerate(child.stdout, 1):
            if count % 20_000 == 0 and count < EVENTS:
                memory.append(psutil.Process(child.pid).memory_info().rss / 1e6)
                disk.append(sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6)
        assert (child.wait(), count) == (0, EVENTS)
        rate = EVENTS / (time.perf_counter() - started)
    rows = [["events a second, piped", f"{rate:,.0f}"]]
    for name, sizes in (("memory", memory), ("disk", disk)):
        peaks = [max(part) for part in np.array_split(sizes, 4)]
        rows.append(
            [
                f"MB of {name}, peak of each half million events",
                ", ".join(f"{one:.0f}" for one in peaks),
            ]
        )
    return rows


def latency(rate=5000, seconds=15):
    """From when an event was due to be sent, so that a stall counts against all it delays."""
    lines = list(event_lines(rate * seconds // 2))
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        child = start(folder, subprocess.PIPE)
        for line in lines[:1000]:
            child.stdin.write(line)
            child.stdin.flush()
            child.stdout.readline()
        lines, started = lines[1000:], time.perf_counter()

        def send():
            for index, line in enumerate(lines):
                time.sleep(max(started + index / rate - time.perf_counter(), 0))
                child.stdin.write(line)
                child.stdin.flush()
            child.stdin.close()

        threading.Thread(target=send).start()
        waits = [
            1000 * (time.perf_counter() - started - index / rate)
            for index, _ in enumerate(child.stdout)
        ]
        child.wait()
    return [
        [
            f"ms to answer at {rate:,} events a second: median, 99th percentile, most",
            ", ".join(f"{one:.1f}" for one in np.quantile(waits, [0.5, 0.99, 1])),
        ]
    ]


def live():
    publish("live", ["", "measured"], piped() + latency())


def keyed():
    frame = large_frame(1_000_000).assign(key=np.random.default_rng(1).integers(0, 1000, 1_000_000))
    frame.to_parquet(WORK / "keys.parquet")
    megabytes = process(
        [
            *COMMAND,
            "evaluate",
            WORK / "keys.parquet",
            "--target",
            "target",
            "--by",
            "key",
            "--model",
            "fast",
        ]
    )[1]
    few_rows, started = frame[:10_000], time.process_time()
    driftwise.evaluate(few_rows, "target", by="key", threads=1)
    key_milliseconds = time.process_time() - started  # for a thousand keys
    few_rows.to_parquet(WORK / "small-keys.parquet")
    job = ["evaluate", WORK / "small-keys.parquet", "--target", "target", "--by", "key"]
    small_megabytes = process([*COMMAND, *job])[1]
    frame = frame.assign(key=frame.key % 20)

    def seconds(threads):
        started = time.perf_counter()
        driftwise.evaluate(frame, "target", by="key", threads=threads)
        return time.perf_counter() - started

    one, two = np.median([[seconds(1), seconds(2)] for _ in range(3)], axis=0)
    rows = [
        ["peak MB for 1,000 keys with `fast`", f"{megabytes:.0f}"],
        ["the same with `auto`, on ten rows each", f"{small_megabytes:.0f}"],
        ["ms for each of those keys, with its baselines and result", f"{key_milliseconds:.1f}"],
        [
            "seconds for 20 keys with `auto`: one thread, two",
            f"{one:.1f}, {two:.1f}: {one / two:.2f}×",
        ],
    ]
    publish("keyed", ["a million rows", "measured"], rows)


PARTS = [live, keyed]
