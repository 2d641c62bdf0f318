"""One sentence for a mistake in a config."""

import re
import traceback
from argparse import ArgumentError
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import NoReturn

from lightning.pytorch.cli import LightningArgumentParser
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from ptotransfer.cli.lightning.internals import setting_names
from ptotransfer.errors import InputError, unknown_name

_UNKNOWN = re.compile(
    r"Option '(?P<key>.+)' is not accepted"
    r"|Group '(?P<group>.+)' does not accept option '(?P<member>.+)'"
    r"|unrecognized arguments: --(?P<flag>[^\s=]+)"
)
_SCAFFOLDING = re.compile(
    r"Parser key|Does not validate|Subtypes:|Errors:|Given value|Problem with given class_path"
    r"|Expected an? (<class|typing\.|path|list|dict|Tuple|Set)|Not a valid subclass|$"
)
_NOT_SETTINGS = ("help", "config", "shtab")
_REWORDED = {
    "the following arguments are required:": "these settings are missing:",
    "Expected a dot import path string:": "no such class:",
    r"With fail_untyped=True.* Parameter ('.+') from '(.+)' does not specify a type": (
        r"the argument \1 of \2 needs a type annotation"
    ),
    "Expected an instantiatable class, but (.* )?is abstract": (
        "the class is abstract. A problem, for one, needs a sense, solve and objective"
    ),
    "Import path does not correspond to a subclass of DecisionProblem": (
        "needs a subclass of DecisionProblem. A PyEPO model goes under the init_args of "
        "ptotransfer.PyEPOProblem, as its model"
    ),
    "Import path does not correspond to a subclass of DecisionFocusedModule": (
        "needs a subclass of DecisionFocusedModule. Give it your network as its predictor, or add "
        "DecisionDistanceCallback to your own Trainer"
    ),
}
_KINDS = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "str": "text",
    **dict.fromkeys(("list", "Sequence", "tuple"), "a list, in [brackets]"),
    "dict": "settings, written as {key: value}",
}


class Parser(LightningArgumentParser):
    """Suggests the nearest setting. jsonargparse makes one of these for each class, too."""

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if found := _UNKNOWN.match(message):
            name = found["key"] or found["flag"] or f"{found['group']}.{found['member']}"
            known = [each for each in setting_names(self) if not each.endswith(_NOT_SETTINGS)]
            message = _unknown_setting(name, known)
        super().error(message, ex)


def _unknown_setting(name: str, known: list[str]) -> str:
    """Offer the setting that ``name`` is a part of, or else the others of its section."""
    group = name.rpartition(".")[0]
    siblings = [each for each in known if each.rpartition(".")[0] == group]
    if not siblings:
        name, siblings = name.partition(".")[0], [each.partition(".")[0] for each in known]
    message = str(unknown_name("setting", name, dict.fromkeys(siblings)))
    if group or "trainer" not in siblings or get_close_matches(name.casefold(), siblings):
        return message
    whole = next((each for each in known if name in each.rpartition(".")[2]), None)
    if whole is not None:
        return f"Unknown setting {name!r}. Did you mean {whole!r}?"
    return f"{message} Most settings are inside one of these, as in model.learning_rate."


@contextmanager
def config_errors(root: str | None = None) -> Iterator[None]:
    """Turn what the parser or a constructor objects to into an `InputError` of one line.

    ``root`` is what the user calls the section that is being parsed, if the parser does not.
    """
    try:
        yield
    except InputError:
        raise
    except (ArgumentError, MisconfigurationException, ValueError, TypeError) as error:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, InputError):
            cause = cause.__cause__
        raise cause or InputError(one_line(str(error), root)) from None


@contextmanager
def trainer_errors() -> Iterator[None]:
    """Treat Lightning's own complaints, such as of an unknown metric, as mistakes in settings."""
    try:
        yield
    except (MisconfigurationException, RuntimeError, ValueError) as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith("lightning."):
            raise
        raise InputError(" ".join(str(error).split())) from error


def one_line(message: str, root: str | None = None) -> str:
    """The key and the reason, out of jsonargparse's tree of everything that it tried.

    >>> one_line("Parser key \\"lr\\":\\n  Expected a <class 'float'>. Got value: fast")
    "lr: needs a number, not 'fast'."
    """
    lines = [line.strip().removeprefix("- ") for line in message.splitlines()]
    reason = next((line for line in lines if not _SCAFFOLDING.match(line)), None)
    keys = list(dict.fromkeys(re.findall(r'Parser key "([^"]+)"', message)))
    if root is not None:
        keys[:1] = [root]
    if reason is None:
        innermost = message.rpartition('Parser key "')[2]
        wanted = re.findall(r"Expected a <class '(?:[\w.]+\.)?(\w+)'>", innermost)
        choices = [f"one of {each}" for each in re.findall(r"Literal\[(.+?)\]\. ", innermost)]
        kinds = " or ".join(dict.fromkeys([_KINDS[k] for k in wanted if k in _KINDS] + choices))
        given = re.search(r"(?:Got|Given) value: (.*)", innermost)
        reason = f"needs {kinds or 'another kind of value'}{f', not {given[1]!r}' if given else ''}"
    for theirs, ours in _REWORDED.items():
        reason = re.sub(theirs, ours, reason)
    sentence = f"{'.'.join(keys)}: {reason}" if keys else reason[:1].upper() + reason[1:]
    return sentence.rstrip(".!") + "."
