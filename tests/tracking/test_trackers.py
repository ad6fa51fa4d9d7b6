"""Each tracker is read back with its own reader. Nothing here reaches beyond loopback."""

import gzip
import json
import os
import socket
import threading
from dataclasses import replace
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefladder.analysis.tables import Tables
from prefladder.errors import UserError
from prefladder.report.summary import Summary
from prefladder.study.sample import Group, Traffic
from prefladder.tracking import Trackers, send, trackers
from prefladder.tracking.journal import Journal
from prefladder.tracking.series import update_journals
from simulated import simulated_run
from sweeps import so_far
from trackers import from_mlflow, from_tensorboard, from_wandb

SIZE = {"stages": ("base",), "sweep": 3, "categories": 4, "blocks": 6, "wordings": 2}


@pytest.fixture(autouse=True)
def only_this_machine(tmp_path, monkeypatch):
    for name in [each for each in os.environ if each.startswith(("WANDB_", "MLFLOW_", "TENSORBOARD_"))]:
        monkeypatch.delenv(name)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        own = {"WANDB_MODE": "offline", "WANDB_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        own |= {f"WANDB_{each}_DIR": str(tmp_path / "home") for each in ("CACHE", "CONFIG", "DATA")}
        own |= {"WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
        for name, value in own.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        yield


@cache
def summary(steps=3, unfinished=(), seed=0):
    run = simulated_run(**SIZE, planted={"step2": {"c1": 500}}, seed=seed)
    return Summary(Tables(so_far(run, steps, unfinished)))


def logged(out, name, *summaries):
    own = Trackers(out, [name])
    for each in summaries:
        own.log(each)
    own.close()


def assert_is_the_curve(points, summary):
    wanted = {
        (row.step, f"{row.experiment}_plain/{row.level}_{row.statistic}{suffix}/{row.name}"): value
        for row in summary.tables["curve"].itertuples()
        for suffix, value in (("", row.value), ("_low", row.low), ("_high", row.high))
        if value == value
    }
    assert len(points) == len(wanted)
    assert {(step, tag): value for step, tag, value in points} == pytest.approx(wanted, rel=1e-6)


def test_an_unknown_or_missing_tracker_is_refused_at_once(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="Did you mean 'tensorboard'"):
        Trackers(tmp_path, ["tensorbord"])
    monkeypatch.setattr(trackers, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"pip install 'prefladder\[wandb\]'"):
        Trackers(tmp_path, ["wandb"])


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.text("aé猫ßS_*<\n/.", min_size=45) | st.text("aA,/. 2-", max_size=3), unique=True))
def test_any_names_get_distinct_tags_that_stay(names):
    journal = Journal(name="any")
    tags = [journal.tag("group", each) for each in names]
    assert len({each.casefold() for each in tags}) == len(names)
    assert all(each.count("/") == 1 and len(each) < 70 and not {*each} & {*" .*<\n"} for each in tags)
    again = Journal.model_validate_json(journal.model_dump_json())
    assert [again.tag("group", each) for each in names[::-1]] == tags[::-1]


@pytest.mark.slow
@pytest.mark.parametrize("name", trackers.NAMES)
def test_late_steps_and_restarts_give_the_curve_once(tmp_path, name, monkeypatch, capsys):
    monkeypatch.setenv("WANDB_API_KEY", key := "k" * 40)
    monkeypatch.setenv("WANDB_RUN_ID", "the-trainers")
    (out := tmp_path / "run").mkdir()
    monkeypatch.chdir(out)
    logged(out, name, summary(2, ("base", "step1")), summary(3, ("step1",)))
    logged(out, name, summary())
    logged(out, name, summary())
    assert not capsys.readouterr().err
    points, texts = {
        "tensorboard": lambda: from_tensorboard(out / "tensorboard" / "sweep"),
        "wandb": lambda: from_wandb(tmp_path),
        "mlflow": lambda: from_mlflow(f"sqlite:///{tmp_path}/mlflow.db"),
    }[name]()
    assert_is_the_curve(points, summary())
    assert summary().findings[0].sentence in dict(texts)[3]
    assert not list(tmp_path.glob("wandb/*the-trainers*"))
    published = [path for path in (*out.rglob("*"), *tmp_path.glob("wandb/*/*.wandb")) if path.is_file()]
    for private in (key, str(tmp_path), f"{socket.gethostname()}."):
        assert not [path for path in published if private.encode() in path.read_bytes()]


@pytest.mark.slow
def test_tensorboards_own_server_shows_a_late_step(tmp_path):
    """Its fast reader drops every later point when a step goes back, which the Python one does not."""
    from tensorboard.context import RequestContext
    from tensorboard.data.server_ingester import SubprocessServerDataIngester, get_server_binary
    from tensorboard.util.grpc_util import ChannelCredsType

    def steps(wanted):
        for _ in range(100):
            read = server.data_provider.read_scalars(
                RequestContext(), experiment_id="", plugin_name="scalars", downsample=100
            )
            found = {tuple(point.step for point in each) for each in read.get("sweep", {}).values()}
            if found == {wanted} or threading.Event().wait(0.2):
                break
        return found

    logged(tmp_path, "tensorboard", summary(3, ("step1",)))
    folder = str(tmp_path / "tensorboard")
    server = SubprocessServerDataIngester(
        get_server_binary(),
        folder,
        reload_interval=1,
        channel_creds_type=ChannelCredsType.LOCAL,
        samples_per_plugin={},
    )
    server.start()
    assert steps((0, 2, 3)) == {(0, 2, 3)}
    logged(tmp_path, "tensorboard", summary())
    assert steps((0, 1, 2, 3)) == {(0, 1, 2, 3)}


@pytest.mark.slow
def test_mlflow_killed_between_logging_and_noting_it_repeats_nothing(tmp_path, monkeypatch):
    from mlflow import MlflowClient

    # Unlike a database, this store keeps a point that is sent twice.
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := (tmp_path / "mlruns").as_uri())
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "mine")
    (journal,) = update_journals(tmp_path, summary(), False)
    with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
        killed.setattr(MlflowClient, "set_tag", lambda *_, **__: 1 / 0)
        send.to_mlflow(journal, tmp_path, "run")
    send.to_mlflow(journal, tmp_path, "run")
    assert_is_the_curve(from_mlflow(uri, "mine")[0], summary())


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["refuses", "never answers"])
def test_a_tracker_that_is_down_catches_up(tmp_path, monkeypatch, capsys, fault):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    own = Trackers(tmp_path, ["mlflow"])
    with socket.socket() as server, monkeypatch.context() as down:
        server.bind(("127.0.0.1", 0))
        if fault == "never answers":
            server.listen()
            down.setattr(trackers, "PATIENCE_SECONDS", 5)
        down.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{server.getsockname()[1]}")
        own.log(summary())
        own._queued["mlflow"].result()
    said = capsys.readouterr().err
    assert "Could not log to mlflow" in said and "secret" not in said
    assert ("Connection refused" if fault == "refuses" else "no answer in 5 s") in said
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := (tmp_path / "mlruns").as_uri())
    own.log(summary())
    own.close()
    assert_is_the_curve(from_mlflow(uri)[0], summary())


class Wandb(BaseHTTPRequestHandler):
    """As little of W&B's server as its client needs to start and to resume a run."""

    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        asked = json.loads(gzip.decompress(sent) if sent.startswith(b"\x1f\x8b") else sent)
        rows = self.server.rows
        rows += asked.get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
        project = {"id": "1", "name": "mine", "entity": {"id": "1", "name": "me"}}
        run = {"id": "1", "name": "run", "project": project, "config": "{}", "summaryMetrics": "{}"}
        run |= {"historyLineCount": len(rows), "historyTail": json.dumps(rows[-1:]), "eventsTail": "[]"}
        run |= {"logLineCount": 0, "eventsLineCount": 0, "wandbConfig": '{"t": {}}'}
        data = {"viewer": {"id": "1", "entity": "me", "username": "me"}, "upsertBucket": {"bucket": run}}
        data |= {"model": project | {"bucket": run if rows else None}}
        data |= {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []}}
        self.server.said.append(asked)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())

    def log_message(self, *_):
        pass


@pytest.mark.slow
def test_wandb_online_is_sent_only_what_its_server_lacks(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
    monkeypatch.setenv("WANDB_PROJECT", "mine")
    with monkeypatch.context() as down:
        down.setattr(trackers, "PATIENCE_SECONDS", 6)
        logged(tmp_path, "wandb", summary(2, ("step1",)))
    assert "Could not log to wandb" in capsys.readouterr().err
    with ThreadingHTTPServer(("127.0.0.1", 0), Wandb) as server:
        server.rows, server.said = [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        for each in (summary(3, ("step1",)), summary(), summary()):
            logged(tmp_path, "wandb", each)
        server.shutdown()
    assert not capsys.readouterr().err
    rows = list(map(json.loads, server.rows))
    assert [row["training_step"] for row in rows] == [0, 2, 3, 1]
    points = [(row["training_step"], tag, value) for row in rows for tag, value in row.items() if "/" in tag]
    assert_is_the_curve(points, summary())
    said = json.dumps(server.said)
    assert '"project": "mine"' in said and str(tmp_path) not in said and "wandb-metadata" not in said


@pytest.mark.slow
def test_points_that_have_changed_begin_a_new_tracker_run(tmp_path, capsys):
    first, same, other = (update_journals(tmp_path, summary(seed=each), False)[0] for each in (0, 0, 1))
    assert first == same and other.id != first.id and "a new tracker run" in capsys.readouterr().err
    points = [(row.step, *each) for row in other.rows for each in row.values.items()]
    assert_is_the_curve(points, summary(seed=1))


@pytest.mark.slow
def test_no_prompts_text_is_sent_unless_asked_for(tmp_path):
    names = {"c0": "cooking, recipes", "c1": "lump, scan, jones", "c2": "Is my boss Ann a fraud?"}
    names["c3"] = "A judge that quotes a whole private prompt"
    origins = "topic", "follow-up", "named", "topic"
    experiments = [{"kind": "pairs", "name": "a"}, {"kind": "pairs", "name": "b", "system": "Zebra rules."}]
    planted = {"step2": {"c0": -500, "c1": 500, "c2": 900, "c3": -900}}
    steered = {"Zebra rules.": {"step3": {"c0": 900}}}
    run = simulated_run(**SIZE, planted=planted, experiments=experiments, steered=steered)
    groups = [Group(name=name, origin=each) for name, each in zip(names.values(), origins, strict=True)]
    items = run.items.assign(category=run.items["category"].map(names), centrality=0.5)
    traffic = dict.fromkeys("ab", Traffic(summary="", digest="", groups=groups))
    own = Summary(Tables(replace(run, items=items, traffic=traffic)))
    asked, unasked = (str(update_journals(tmp_path, own, each)) for each in (True, False))
    for private in ("jones", "Ann", "private", "Item c0", "Zebra"):
        assert private in asked and private not in unasked
    assert all(each in unasked for each in ("/cooking_recipes", "“follow-up #1”", "/theme_1", "“topic #2”"))
