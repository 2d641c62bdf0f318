"""Offline means that nothing is contacted. W&B's only address here is a listener of our own."""

import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.commands import BAKERY, run
from support.wandb_runs import offline

FIT = f"{BAKERY} --config wandb --trainer.max_epochs 1 --targets {{}}"


class Listener(ThreadingHTTPServer):
    """Counts connections, and refuses each request so that W&B gives up at once."""

    connections = 0

    class Refuse(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(401)

        def log_message(self, *args):
            pass

    def verify_request(self, request, address):
        self.connections += 1
        return True


@pytest.fixture
def listener(monkeypatch, tmp_path):
    """An account that is ready to go online, with a made-up key."""
    with Listener(("127.0.0.1", 0), Listener.Refuse) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        monkeypatch.delenv("WANDB_MODE")
        with offline(tmp_path):
            yield server
        server.shutdown()


@pytest.mark.parametrize(
    "setting",
    [
        "--trainer.logger.offline true",
        "--trainer.logger.dict_kwargs.mode offline",
        "--trainer.logger.dict_kwargs '{settings: {mode: offline}}'",
    ],
)
def test_the_logger_asks_for_offline(listener, setting):
    ended = run(f"{FIT} {setting}")
    assert (ended.status, listener.connections) == (0, 0), ended.err
    assert len(list(Path().glob("wandb/offline-run-*"))) == 1
    assert "WANDB_MODE" not in os.environ


def test_the_settings_file_asks_for_offline_and_the_logger_cannot_overrule_it(listener, tmp_path):
    (tmp_path / "settings").write_text("[default]\nmode = offline\n")
    ended = run(f"{FIT} --trainer.logger.dict_kwargs.mode online")
    assert (ended.status, listener.connections) == (0, 0), ended.err


def test_the_dashboard_is_not_saved_offline(listener, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    ended = run("dashboard --save team/shops")
    assert (ended.status, "set to be offline" in ended.err, listener.connections) == (2, True, 0)


def test_the_listener_hears_a_run_that_is_online(listener):
    ended = run(FIT)
    assert (ended.status, "WANDB_MODE=offline" in ended.err) == (2, True)
    assert listener.connections > 0
