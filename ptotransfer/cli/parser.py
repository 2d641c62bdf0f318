"""The parser that every command shares: one-line errors, repeated flags, configs and values.

It needs the standard library alone, so `--help` is instant. No other file uses argparse's private
names.
"""

import argparse
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

from ptotransfer.errors import InputError, naming, unknown_name

MAX_CONFIG_BYTES = 2**20
_PROBLEM_ARGUMENT = re.compile(r"--problem\.(?:init_args\.)?([\w-]+)(?:=(.*))?", re.DOTALL)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null", "inf": "Infinity"}


class CommandParser(argparse.ArgumentParser):
    """A parser whose errors are one line, and whose repeated flags lose no value in silence."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for plain in (None, "store"):
            self.register("action", plain, StoreOnce)
        self.rare_groups: list[object] = []
        self.given: set[str] = set()

    def error(self, message: str) -> NoReturn:
        """Refuse the command line."""
        raise InputError(f"{message[:1].upper()}{message[1:]}. See: {self.prog} --help")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Parse the words that are known, and return the others."""
        self.given = set()
        return super().parse_known_args(args, namespace)

    def format_help(self) -> str:
        """The help, with the groups that few users need at its end."""
        self._action_groups.sort(key=lambda group: group in self.rare_groups)
        return super().format_help()

    def default_files(self, paths: list[str]) -> None:
        """Take these as the command's files, unless others are typed."""
        for action in (action for action in self._actions if action.dest == "files"):
            one = action.nargs == "?" and len(paths) == 1
            action.required, action.default = not paths, paths[0] if one else paths

    @property
    def flags(self) -> dict[str, argparse.Action]:
        """What each flag does."""
        return {flag: action for action in self._actions for flag in action.option_strings}


class StoreOnce(argparse.Action):
    """Keeps a flag's value. Repeated, a list grows, and a single value is replaced aloud."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        """Store `values`."""
        if self.dest in parser.given and self.nargs in ("+", "*") and self.const is None:
            values = [*getattr(namespace, self.dest), *values]
        elif self.dest in parser.given and (earlier := getattr(namespace, self.dest)) != values:
            warn_of_repeat(option_string, earlier, values)
        parser.given.add(self.dest)
        setattr(namespace, self.dest, values)


def warn_of_repeat(flag: str, first: object, second: object) -> None:
    """The last value wins, so that a script can override its defaults, but not in silence."""
    message = f"{flag} takes one value, and is given twice: {second} replaces {first}."
    warnings.warn(message, stacklevel=1)


def make_parser(command: str, description: str, example: str) -> CommandParser:
    """A parser with `--json`, whose help ends in `example`."""
    parser = CommandParser(
        prog=f"ptotransfer {command}",
        description=description,
        epilog=f"example:\n  {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def add_rare_group(
    parser: argparse.ArgumentParser, title: str, description: str | None = None
) -> argparse._ArgumentGroup:
    """A group of flags that the help lists after the common ones."""
    group = parser.add_argument_group(title, description)
    if isinstance(parser, CommandParser):
        parser.rare_groups.append(group)
    return group


def add_config_option(parser: argparse._ActionsContainer) -> None:
    """`--config`, a YAML file of flags, which `parse_arguments` reads."""
    parser.add_argument(
        "--config",
        action="append",
        metavar="FILE",
        help="a YAML file of any of these options, one a line, such as 'labels: demand'. "
        "Options that you type win over it",
    )


def count(text: str) -> int:
    """An argparse type: a whole number of 1 or more."""
    if not (text.isdecimal() and int(text) >= 1):
        raise argparse.ArgumentTypeError(f"give a whole number of 1 or more, not {text!r}")
    return int(text)


def natural(text: str) -> int:
    """An argparse type: a whole number of 0 or more."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"give a whole number of 0 or more, not {text!r}")
    return int(text)


def parse_value(text: str) -> Any:
    """The value of a setting such as `--problem.demands`, as numbers, lists, mappings or text.

    >>> parse_value("1,2,5"), parse_value("[1, 2]"), parse_value("(0, None)"), parse_value("1e3")
    ([1, 2, 5], [1, 2], [0, None], 1000.0)
    >>> parse_value("True"), parse_value("max"), parse_value("007"), parse_value("{a: [b, 1]}")
    (True, 'max', '007', {'a': ['b', 1]})
    """
    as_json = re.sub(
        r'"(?:\\.|[^"\\])*"|[()]|\b[A-Za-z]+\b|(?<![\d.])\.(?=\d)',
        lambda found: {"(": "[", ")": "]", ".": "0.", **_PYTHON_WORDS}.get(found[0], found[0]),
        text,
    )
    for candidate in (as_json, f"[{as_json}]" if "," in text else ""):
        try:
            return json.loads(candidate)
        except (ValueError, RecursionError):
            continue
    if text.lstrip().startswith(("[", "{")):
        from ptotransfer.yaml_files import load_yaml

        return load_yaml(text, f"The value {text!r:.60}")
    try:
        return text if text.isdigit() else float(text)
    except ValueError:
        return text


def parse_arguments(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    """Parse `argv` over its configs, and gather each `--problem.NAME` in `problem_arguments`."""
    assert isinstance(parser, CommandParser)
    problem_arguments, words = _split_problem_arguments(parser, argv)
    settings: dict[str, Any] = {}
    if "--config" in parser.flags and not {"-h", "--help"} & set(words):
        for path in config_paths(words):
            with naming(path):
                settings |= _checked_settings(parser, read_config(path))
    typed = {word.partition("=")[0] for word in words}
    if (files := settings.pop("--files", None)) is not None:
        parser.default_files([str(each) for each in _listed(files)])
    for flag, value in settings.items():
        if found := _PROBLEM_ARGUMENT.fullmatch(flag):
            if "--problem" not in typed or "--problem" not in settings:
                parsed = parse_value(value) if isinstance(value, str) else value
                problem_arguments.setdefault(found[1].replace("-", "_"), parsed)
        elif flag not in typed or flag == "--where":  # Conditions add up.
            words += _as_words(flag, value, parser.flags[flag])
    arguments, unknown = parser.parse_known_args(words)
    if unknown and unknown[0].startswith("-"):
        raise unknown_name("option", unknown[0].split("=")[0], parser.flags)
    if unknown:
        parser.error(
            f'unexpected {unknown[0]!r}: quote a value that has a space, as in "New Town", and '
            "name the files together, before the options"
        )
    arguments.problem_arguments = problem_arguments
    return arguments


def _split_problem_arguments(
    parser: CommandParser, argv: list[str]
) -> tuple[dict[str, Any], list[str]]:
    arguments: dict[str, Any] = {}
    others, words = [], iter(argv)
    for word in words:
        if not (found := _PROBLEM_ARGUMENT.fullmatch(word)):
            others.append(word)
            continue
        text = found[2] if found[2] is not None else next(words, "--")
        if text.startswith("--"):
            parser.error(f"argument {word}: expected a value")
        name, value = found[1].replace("-", "_"), parse_value(text)
        if name in arguments and arguments[name] != value:
            warn_of_repeat(f"--problem.{name}", arguments[name], value)
        arguments[name] = value
    return arguments, others


def config_paths(argv: list[str]) -> list[str]:
    """The value of each `--config` among the words."""
    words = [part for word in argv for part in re.split(r"(?<=^--config)=", word)]
    return [path for flag, path in pairwise(words) if flag == "--config"]


def read_config(path: str) -> dict[str, Any]:
    """A YAML file's settings, each under its flag. `problem` may be written as `fit` writes it."""
    import yaml

    from ptotransfer.yaml_files import load_yaml

    if not Path(path).is_file():
        raise InputError("there is no such file.", argument="config")
    if Path(path).stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(f"a config is past the limit of {MAX_CONFIG_BYTES:,} bytes.")
    content = load_yaml(data := Path(path).read_bytes(), "the config")
    if not isinstance(content, Mapping):
        raise InputError("a config holds one option a line, such as 'labels: demand'.")
    # A flag takes text, and a store may be called NO or 1.10.
    written, settings = yaml.load(data, yaml.BaseLoader), dict[str, Any]()
    for key, value in _flattened(content):
        flag = "--" + key.strip().lstrip("-").replace("_", "-").replace(".init-args.", ".")
        if flag in settings:
            raise InputError(f"{key} is given twice.", remedy="Keep one.")
        if flag.startswith("--problem"):
            settings[flag] = value
        elif value is not None:
            settings[flag] = written.get(key, value)
    return settings


def _flattened(content: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in content.items():
        if key == "problem" and isinstance(value, Mapping):
            inner = dict(value)
            if "class_path" in inner:
                yield key, inner.pop("class_path")
            if isinstance(inner.get("init_args"), Mapping):
                inner |= inner.pop("init_args")
            yield from ((f"problem.{name}", each) for name, each in inner.items())
        else:
            yield key, value


def _checked_settings(parser: CommandParser, settings: dict[str, Any]) -> dict[str, Any]:
    known = {*parser.flags, "--files"} - {"-h", "--help", "--config"}
    for flag, value in settings.items():
        if _PROBLEM_ARGUMENT.fullmatch(flag):
            continue
        if flag not in known:
            raise unknown_name("option", flag[2:], sorted(each.lstrip("-") for each in known))
        if flag != "--files" and parser.flags[flag].nargs == 0 and _switch(value) is None:
            raise InputError(f"{flag[2:]} is true or false, not {value!r:.60}.")
        if any(isinstance(each, list | Mapping) for each in _listed(value)):
            raise InputError(f"{flag[2:]} takes a value or a plain list of values.")
    return settings


def _switch(value: object) -> bool | None:
    words = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    return words.get(str(value).strip().casefold())


def _listed(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return [f"{name}={each}" if isinstance(each, str) else each for name, each in value.items()]
    return value if isinstance(value, list) else [value]


def _as_words(flag: str, value: Any, action: argparse.Action) -> list[str]:
    if action.nargs == 0:
        return [flag] if _switch(value) else []
    values = [str(each) for each in _listed(value)]
    if action.nargs is None:
        return [f"{flag}={each}" for each in values]
    return [flag, *values] if values else []
