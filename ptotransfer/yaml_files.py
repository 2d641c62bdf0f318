"""Reading the YAML of configs and of flags' values."""

import re
from typing import Any

import yaml

from ptotransfer.errors import InputError


def load_yaml(text: bytes | str, source: str) -> Any:
    """YAML as plain data, or an error that names the line."""
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        pasted = "\xa0" in text if isinstance(text, str) else "\xa0".encode() in text
        hint = " Replace its no-break spaces with plain ones." if pasted else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}.{hint}") from error
    except yaml.YAMLError as error:
        raise InputError(
            f"{source} is not a text file. Give a YAML file saved as UTF-8."
        ) from error


class _Loader(yaml.SafeLoader):
    """Names such as `007` and `NO` stay text, as do dates, and no key may be given twice."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"the key {key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        self.flatten_mapping(node)
        return {self.construct_scalar(key): self.construct_object(v, deep) for key, v in node.value}

    def construct_whole_number(self, node: Any) -> int | str:
        return node.value if re.fullmatch(r"0\d+", node.value) else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_whole_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_yaml_str)
# PyYAML wants a point in every float, and would read 5e-4 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)
