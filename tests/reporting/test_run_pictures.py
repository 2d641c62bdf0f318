"""Each picture draws the right data. Figures are inspected, not rendered, where that suffices."""

import numpy as np
import pytest
import torch
from lightning.pytorch.loggers import CSVLogger

import ptotransfer as pto
from ptotransfer.distance.sample import Sample
from ptotransfer.monitoring.measurement import Measurement, MonitoredSource, MonitoredTarget
from ptotransfer.reporting.run.decisions import draw_decisions
from ptotransfer.reporting.run.maps import as_image, walk
from ptotransfer.reporting.run.pairs import draw_pairs
from ptotransfer.reporting.run.pictures import draw_pictures
from ptotransfer.reporting.run.targets import draw_targets
from support import project


class Own(pto.DecisionProblem):
    sense = "min"

    def solve(self, labels):
        return labels

    def objective(self, decisions, labels):
        return (decisions - labels).square()


TASKS = {  # the problem, and the shapes of a row's features and labels
    "maps": (pto.ShortestPath(), (16, 24, 3), (4, 6)),
    "grids": (pto.ShortestPath(), (5,), (4, 6)),
    "curve": (pto.TopK(k=2), (30, 1), (30,)),
    "stock": (pto.Inventory(), (2,), (5,)),
    "orders": (pto.Newsvendor(underage=4, overage=1), (3,), (1,)),
    "own": (Own(), (1, 8, 8), ()),
}


def reading_of(task, rows=7, labelled=True):
    problem, features, labels = TASKS[task]
    generator = torch.Generator().manual_seed(0)

    def draw(shape):
        values = torch.rand(rows, *shape, generator=generator)
        return values.softmax(dim=1) if task == "stock" else values

    source = Sample(pto.Instances(draw(features), draw(labels)), range(rows))
    target = pto.Instances(draw(features), draw(labels) if labelled else None)
    monitored = MonitoredSource(source, source.instances.features, problem)
    watch = MonitoredTarget(
        monitored, Sample(target, range(100, 200)), target.features, (2, 1, 1), "exact"
    )
    return watch.measure(draw(labels)), problem


def line(axes, label):
    (found,) = (each for each in axes.lines if each.get_label() == label)
    return np.asarray(found.get_xydata())


def test_the_worst_map_shows_both_paths():
    reading, problem = reading_of("maps")
    worst, axes = int(reading.regrets.argmax()), draw_decisions("a", reading, problem).axes[-1]
    assert axes.get_title("left").endswith(f"row {100 + worst}")
    paths = {
        "optimal path": reading.target.instances.decisions,
        "the model's path": reading.decisions,
    }
    for label, masks in paths.items():
        cells = line(axes, label)[:, ::-1].tolist()
        assert sorted(cells) == masks[worst].nonzero().tolist()


def test_walks_join_neighbours_from_corner_to_corner():
    costs = (
        torch.rand(200, 9, 12, generator=torch.Generator().manual_seed(0)).pow(6).round(decimals=2)
    )
    for mask in pto.ShortestPath().solve(costs):
        cells = np.array(walk(mask))
        assert cells[-1].tolist() == [8, 11]
        assert np.abs(np.diff(cells, axis=0)).max() == 1


def test_chosen_items_sit_on_the_true_curve():
    reading, problem = reading_of("curve")
    worst, target = int(reading.regrets.argmax()), reading.target.instances
    axes = draw_decisions("a", reading, problem).axes[-1]
    chosen = reading.predictions[worst].topk(2).indices.sort().values
    assert line(axes, "chosen items")[:, 0] == pytest.approx(target.features[worst, chosen, 0])
    lost = line(axes, "best items")[:, 1].sum() - line(axes, "chosen items")[:, 1].sum()
    assert lost == pytest.approx(float(reading.regrets[worst]))


def test_the_bars_of_shortage_and_waste_add_up_to_the_regret():
    reading, problem = reading_of("orders")
    _, short, spare = (
        b.datavalues for b in draw_decisions("a", reading, problem).axes[0].containers
    )
    assert 4 * short + spare == pytest.approx(reading.regrets.numpy())


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("rows", "labelled"), [(7, True), (1, False)])
def test_every_task_is_drawn_with_or_without_labels(task, rows, labelled):
    reading, problem = reading_of(task, rows, labelled)
    decisions, pairs = draw_decisions("a", reading, problem), draw_pairs("a", reading, problem)
    assert all(axes.has_data() for axes in (*decisions.axes, *pairs.axes))
    assert f"target row {100 + reading.pairs[0].target}" in pairs.axes[0].get_title("left")


def test_a_targets_bar_is_split_by_its_shares():
    row = {"target": "a", **reading_of("orders")[0].to_dict()}
    widths = [bars.datavalues[0] for bars in draw_targets([row]).axes[0].containers]
    assert widths == pytest.approx([share * row["shift"] for share in row["shift_shares"].values()])
    assert row["shift"] != pytest.approx(row["distance"])


def test_a_failed_reading_still_has_its_overview():
    good, problem = reading_of("orders")
    failed = Measurement(good.source, good.target)
    history = {step: [{"target": "a", **failed.to_dict()}] for step in (1, 2)}
    kinds = [picture.kind for picture in draw_pictures({"a": failed}, history, problem)]
    assert kinds == ["targets", "curves"]


def test_images_are_recognized_with_channels_first_or_last():
    pixels = torch.arange(3 * 8 * 10, dtype=torch.uint8).reshape(8, 10, 3)
    assert as_image(pixels) == pytest.approx(pixels.numpy() / 255)
    assert as_image(pixels.movedim(-1, 0) - 100.0) == pytest.approx(pixels.numpy() / 239)
    assert as_image(torch.ones(100, 2, 1)) is None


def test_a_picture_that_cannot_be_saved_only_warns(tmp_path):
    logger, callback = CSVLogger(tmp_path, name="", version=""), project.watching()
    (tmp_path / "pictures").write_text("mine")
    with pytest.warns(UserWarning, match="could not write"):
        project.fit(callback, logger=logger)
    assert (tmp_path / "pictures").read_text() == "mine"
    assert callback.results[0]["distance"] == pytest.approx(project.distance())
