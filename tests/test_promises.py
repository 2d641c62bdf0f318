"""The public surface, one promise a line, against the record in ``stored/promises/``.

A line that disappears is a break: put the code back. To record new ones, run this file with
``RECORD_PROMISES=1``, which only ever adds lines.
"""

import dataclasses
import inspect
import os
import re
from pathlib import Path

import pandas as pd
import pytest
import yaml

import ptotransfer as pto
from ptotransfer.cli.main import COMMANDS
from ptotransfer.models.losses import LOSSES
from ptotransfer.ranking.rules import RULE_NAMES
from ptotransfer.resources import presets
from support.commands import BAKERY, result, run
from support.studies import write_config

RECORDS = Path(__file__).parent / "stored" / "promises"
TABLE = (
    "sales.csv --domain store --labels demand --problem Newsvendor "
    "--problem.underage 4 --problem.overage 1"
)


def parameters(name, function):
    """Each argument's position and default, and which are required, so that a new one breaks."""
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    required = [p.name for p in given if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    yield f"{name} requires ({', '.join(required)})"
    for position, p in enumerate(given):
        place = f" at {position}" if p.kind < p.KEYWORD_ONLY else ""
        yield f"{name}({p.name}{'' if p.default is p.empty else f'={p.default!r}'}){place}"


def members(name, cls):
    """Its fields, properties and methods, less the hooks that Lightning and torch define."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("ptotransfer")]
    theirs = {each for base in cls.__mro__ if base not in ours for each in vars(base)}
    if dataclasses.is_dataclass(cls):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(cls))
    for member in {each for base in ours for each in vars(base) if each[0] != "_"} - theirs:
        value = getattr(cls, member)
        if inspect.isfunction(value) or inspect.ismethod(value):
            yield from parameters(f"{name}.{member}", value)
        else:
            yield f"{name}.{member}"


def python():
    for name in pto.__all__:
        value = getattr(pto, name)
        if inspect.isclass(value) and issubclass(value, Exception):
            yield f"{name} is a {value.__base__.__name__}"
            continue
        yield from parameters(name, value)
        if inspect.isclass(value):
            yield from members(name, value)
    yield from (f"loss {name}" for name in LOSSES)
    yield from (f"rule {name}" for name in RULE_NAMES)


def flags():
    for command in [*COMMANDS, "predict --bundle x"]:
        lines = re.findall(r"^  (-\S.*?)(?:  |$)", run(f"{command} --help").out, re.MULTILINE)
        command = command.removesuffix(" x")
        found = re.findall(r"(?<![\w-])--?[a-z][\w.-]*", " ".join(lines))
        yield from (f"{command} {flag}" for flag in found if not flag.startswith("--trainer."))


def paths(prefix, value, opaque=()):
    """Every key in nested data. Keys under an ``opaque`` one are the user's, or a library's."""
    if isinstance(value, list):
        yield from (path for each in value for path in paths(f"{prefix}[]", each, opaque))
    elif isinstance(value, dict):
        for key, each in value.items():
            yield f"{prefix}.{key}"
            yield from paths(f"{prefix}.{key}", None if key in opaque else each, opaque)


def configs():
    yield from (f"preset {name}" for name in presets())
    for command, preset in {"fit": "bakery", "study": "study/topk"}.items():
        printed = yaml.safe_load(run(f"{command} --config {preset} --print_config").out)
        opaque = ("trainer", "init_args", "targets", "target", "sources")
        yield from paths(command, printed, opaque)


def outputs():
    sales = pto.bakery_table().query("product == 101 and store <= 17 and date >= '2019-03-01'")
    sales.to_csv("sales.csv", index=False)
    commands = [
        f"{BAKERY} --trainer.max_epochs 1",
        "validate --ckpt_path runs/bakery-1",
        "test --ckpt_path runs/bakery-1",
        f"distance {TABLE} --source 2 --target 17",
        f"rank {TABLE} --target 17 --bootstrap 20",
        f"transfer {TABLE} --target 17",
        "predict sales.csv --bundle bundle.json --where store=17",
        "drift sales.csv --bundle bundle.json --since 2019-04-15",
        f"backtest {TABLE} --rows 14 --targets 2 17",
        f"study --config {write_config('.')}",
    ]
    for command in commands:
        opaque = ("metrics", "columns", "sources", "chosen", "study")
        name = command.split()[0]
        yield from paths(
            f"{name} ", result(command), ["decisions"] if name == "predict" else opaque
        )
    logged = pd.read_csv("runs/bakery-1/metrics.csv").columns
    yield from (f"logged {re.sub(r'store_[0-9]+', 'TARGET', key)}" for key in logged)


def requires_less(line, current):
    """Whether a promise is gone only because a required argument has gained a default."""
    if found := re.fullmatch(r"(.* requires )\((.*)\)", line):
        later = [each.removeprefix(found[1]) for each in current if each.startswith(found[1])]
        return any(set(re.findall(r"\w+", each)) <= set(found[2].split(", ")) for each in later)
    return any(re.sub(r"=.*\)", ")", each) == line for each in current)


@pytest.mark.parametrize("surface", [python, flags, configs, outputs])
def test_no_promise_is_broken(surface, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record, current = RECORDS / f"{surface.__name__}.txt", set(surface())
    promised = set(record.read_text("utf-8").splitlines())
    if os.environ.get("RECORD_PROMISES"):
        promised |= current
        record.write_text("".join(f"{line}\n" for line in sorted(promised)), "utf-8")
    gone = [line for line in sorted(promised - current) if not requires_less(line, current)]
    assert gone == [], "These were promised, and are gone."
    assert sorted(current - promised) == [], "These are new: see this file's docstring."
