"""Format 2: each learner's bundle opens with the same orders, and imports only what it needs."""

import json
import subprocess
import sys
from base64 import b64decode, b64encode
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from sklearn.linear_model import Ridge

import ptotransfer as pto
from ptotransfer.adaptation.bundle_file import checksum
from support.chains import LINEAR, chain

STORED = Path(__file__).parents[1] / "stored" / "bundle-2"
LEARNERS = ["linear", "auto", "boosted", "network"]
ROWS = STORED / "rows.csv"


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_stored_bundle_gives_the_same_orders_and_so_does_its_copy(learner, tmp_path):
    pto.Bundle.load(STORED / f"{learner}.json").save(tmp_path / "copy.json")
    then = pd.read_csv(STORED / f"{learner}.csv")
    for path in (STORED / f"{learner}.json", tmp_path / "copy.json"):
        history = None if learner == "boosted" else ROWS  # its table had no dates
        now = pto.Bundle.load(path).predict(ROWS, history=history, explain=True)
        for column in ("order", "expected", "low", "high"):
            assert now[column].tolist() == pytest.approx(then[column].tolist(), rel=1e-5)


def test_predict_imports_nothing_that_only_training_needs():
    program = (
        "import sys; from ptotransfer.cli.main import main\n"
        "for path in sys.argv[2:]: assert not main(['predict', sys.argv[1], '--bundle', path])\n"
        "print(*sys.modules)"
    )
    bundles = [STORED / f"{learner}.json" for learner in LEARNERS]
    printed = subprocess.check_output([sys.executable, "-c", program, ROWS, *bundles], text=True)
    unneeded = {"lightning", "sklearn", "matplotlib", "wandb", "numba", "ot", "pyepo", "geomloss"}
    assert not unneeded & set(printed.splitlines()[-1].split())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("learner", LEARNERS)
def test_a_changed_array_gives_finite_orders_or_a_refusal(learner, tmp_path):
    stored = json.loads((STORED / f"{learner}.json").read_text("utf-8"))
    del stored["sha256"]
    arrays, rng = safetensors.numpy.load(b64decode(stored["arrays"])), np.random.default_rng(0)
    changes = (lambda a: a.ravel()[1:], lambda a: a + np.nan, lambda a: a[None], lambda a: a + 99)
    refused = 0
    for at, name in enumerate(rng.permutation(sorted(arrays))[:16]):
        changed = arrays | {name: np.array(changes[at % len(changes)](arrays[name]), order="C")}
        content = stored | {"arrays": b64encode(safetensors.numpy.save(changed)).decode()}
        (tmp_path / "b.json").write_text(json.dumps(content | {"sha256": checksum(content)}))
        try:
            assert np.isfinite(pto.Bundle.load(tmp_path / "b.json").predict(ROWS)["order"]).all()
        except pto.InputError:
            refused += 1
    assert refused


def test_a_users_regressor_decides_but_is_not_pickled(tmp_path):
    past = chain(new=["007"], new_days=3)[0].query("store in ['big', '007']")
    bundle = pto.transfer(past, target="007", **LINEAR | {"learner": Ridge()}).bundle
    rows = past.tail(3)
    assert bundle.predict(rows)["order"].tolist() == pytest.approx(rows["demand"].tolist(), rel=0.4)
    with pytest.raises(pto.InputError, match="holds no pickle"):
        bundle.save(tmp_path / "b.json")
    assert not list(tmp_path.iterdir())
