"""`dashboard`. Saving meets a stand-in for W&B's API, never the service."""

import json
import re
from types import SimpleNamespace

import pytest
from wandb.errors import UsageError
from wandb_workspaces.workspaces import Workspace

from ptotransfer.cli.main import main
from ptotransfer.reporting import wandb_session


@pytest.fixture(autouse=True)
def saved(monkeypatch):
    views = []

    def save(workspace):
        views.append(workspace._to_model())
        return SimpleNamespace(url="https://wandb.example/team/shops?nw=abc")

    monkeypatch.setattr(wandb_session, "offline_mode", lambda: None)
    monkeypatch.setattr(Workspace, "save", save)
    return views


def test_it_prints_and_saves_nothing_by_default(saved, capsys):
    assert main(["dashboard"]) == 0
    printed = capsys.readouterr().out
    assert "pictures/decisions" in printed
    assert "--save ENTITY/PROJECT" in printed
    assert not saved


def test_saving_sends_one_view_and_prints_its_address(saved, capsys):
    assert main(["dashboard", "--save", "team/shops", "--name", "Mine", "--targets", "17"]) == 0
    (view,) = saved
    assert (view.entity, view.project, view.display_name) == ("team", "shops", "Mine")
    sent = view.spec.model_dump_json(by_alias=True, exclude_none=True)
    assert all(key in sent for key in ("regret/17", "^distance/", "tables/pairs", "mean_regret"))
    assert capsys.readouterr().out == "https://wandb.example/team/shops?nw=abc\n"


def test_a_prefix_reaches_every_key_of_the_callback(capsys):
    assert main(["dashboard", "--json", "--prefix", "b_", "--targets", "north"]) == 0
    panels = json.loads(capsys.readouterr().out)["panels"]
    of_fit = ("Training", "Did transfer help?")
    keys = [key for panel in panels if panel["section"] not in of_fit for key in panel["keys"]]
    assert keys
    assert all(key.startswith(("b_", "^b_")) for key in keys)


def test_the_figures_that_compare_across_targets_come_first(capsys):
    assert main(["dashboard", "--json"]) == 0
    first = [panel["keys"] for panel in json.loads(capsys.readouterr().out)["panels"][:4]]
    assert first == [["^score/"], ["^shift/"], ["^regret/"], ["^estimated_regret/"]]


def test_a_dot_in_a_name_is_found_whether_or_not_it_is_escaped(capsys):
    assert main(["dashboard", "--json", "--targets", "gamma_0.4"]) == 0
    panels = json.loads(capsys.readouterr().out)["panels"]
    (pattern,) = next(each["keys"] for each in panels if each["section"] == "Target gamma_0.4")
    keys = ["regret/gamma_0.4", r"regret/gamma_0\.4", "regret/gamma_014", "regret/gamma_0.45"]
    assert [key for key in keys if re.match(pattern, key)] == keys[:2]


def test_every_curve_follows_the_x_axis(saved):
    assert main(["dashboard", "--save", "a/b", "--targets", "17", "--x-axis", "global_step"]) == 0
    sent = saved[0].spec.model_dump_json(by_alias=True, exclude_none=True)
    assert '"xAxis":"global_step"' in sent
    assert "trainer/global_step" not in sent


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--save", "shops"], "ENTITY/PROJECT"),
        (["--save", ""], "ENTITY/PROJECT"),
        (["--save", "a/b/c"], "ENTITY/PROJECT"),
        (["--name", "📦"], "emoji"),
        (["--save", "team/shops"], "wandb login"),
    ],
)
def test_mistakes(words, message, monkeypatch, capsys):
    def refuse(view):
        raise UsageError("No API key configured.")

    monkeypatch.setattr(Workspace, "save", refuse)
    assert main(["dashboard", *words]) == 2
    assert message in capsys.readouterr().err
