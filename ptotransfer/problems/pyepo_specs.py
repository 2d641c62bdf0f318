"""PyEPO models as plain data, and back.

PyEPO's own recipe holds a class and live arguments. Here it becomes a spec, in which an array is
``{"array": [...], "dtype": ...}`` and a problem in PyEPO's modelling language is its matrices.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from pyepo import EPO, dsl
from pyepo.model.opt import optModel
from scipy import sparse

from ptotransfer.errors import InputError, require_extra
from ptotransfer.problems.pyepo_adapter import added_constraints
from ptotransfer.specs import Spec, class_path, find_class

# The settings of these solvers can name a program to run or a file to write.
_NOT_FROM_FILES = ("pyepo.model.grb", "pyepo.model.copt", "pyepo.model.omo")
_COMPARISONS = {"<=": "__le__", ">=": "__ge__", "==": "__eq__"}


def describe_model(model: optModel) -> Spec:
    """The spec of a model, with any constraints from ``addConstr``."""
    recipe = model.to_spec()
    return {
        "class_path": class_path(recipe.model_type),
        "init_args": _encode(recipe.config),
        "positional": _encode(recipe.args),
        "constraints": _encode(added_constraints(model)),
    }


def build_model(spec: Spec, *, trusted: bool = False) -> optModel:
    """The model of a spec. Unless that is ``trusted``, its class must be imported already."""
    path = spec.get("class_path")
    if not isinstance(path, str):
        raise InputError(
            "A PyEPO model needs a class_path, such as pyepo.model.ort.knapsackModel, "
            "and its init_args."
        )
    cls = find_class(path, optModel, trusted=trusted)  # type: ignore[type-abstract]
    homes = [parent.__module__ for parent in cls.__mro__]
    if not trusted and any(home.startswith(_NOT_FROM_FILES) for home in homes):
        raise InputError(
            f"{path} is not built from stored data, since its solver's settings can name files "
            "and programs. Build the model yourself, and pass problem=PyEPOProblem(model)."
        )
    if any(home.startswith("pyepo.model.ort") for home in homes):
        require_extra("ortools", "ortools")
    try:
        arguments, positional = _decode(spec.get("init_args") or {}), spec.get("positional", [])
        model = cls.from_config(arguments, tuple(_decode(positional)))
        return with_constraints(model, _decode(spec.get("constraints", [])))
    except (TypeError, ValueError, LookupError, AttributeError, RuntimeError) as error:
        raise InputError(f"Cannot build {path}: {error}") from error


def with_constraints(model: optModel, constraints: Iterable[Any]) -> optModel:
    """The model with constraints added again. PyEPO's recipe leaves them out."""
    for coefficients, bound in constraints:
        model = model.addConstr(coefficients, bound)
    return model


def _encode(value: Any) -> Any:
    if isinstance(value, dsl.Problem):
        return {"program": _matrices(value)}
    if isinstance(value, torch.Tensor):
        return {"tensor": _encode(value.numpy(force=True))}
    if isinstance(value, np.ndarray):
        return {"array": value.tolist(), "dtype": value.dtype.name}
    if isinstance(value, dict):
        return {key: _encode(each) for key, each in value.items()}
    return [_encode(each) for each in value] if isinstance(value, list | tuple) else value


def _decode(value: Any) -> Any:
    match value:
        case {"program": dict(matrices)}:
            return _program(matrices)
        case {"tensor": {"array": _} as array}:
            return torch.from_numpy(_decode(array))
        case {"array": values, "dtype": str(dtype)}:
            return np.array(values, dtype=dtype)
        case dict():
            return {key: _decode(each) for key, each in value.items()}
        case list():
            return [_decode(each) for each in value]
    return value


def _matrices(problem: dsl.Problem) -> dict[str, Any]:
    if any(quadratic is not None for quadratic, *_ in problem.constrs):
        raise InputError("Cannot save a PyEPO problem with quadratic constraints as plain data.")
    return {
        "sense": "min" if problem.modelSense == EPO.MINIMIZE else "max",
        "types": "".join(kind.value for kind in problem.var_type),
        # JSON has no infinity.
        "lower": [float(bound) if np.isfinite(bound) else None for bound in problem.var_lb],
        "upper": [float(bound) if np.isfinite(bound) else None for bound in problem.var_ub],
        "predicted": problem.c_pred_index.tolist(),
        "fixed": problem.fixed_cost.tolist(),
        "constant": problem.obj_offset,
        "constraints": [_rows(*constraint[1:]) for constraint in problem.constrs],
    }


def _rows(matrix: Any, sense: str, bounds: Any) -> dict[str, Any]:
    entries = sparse.coo_array(matrix)
    return {
        "rows": entries.row.tolist(),
        "columns": entries.col.tolist(),
        "values": entries.data.tolist(),
        "sense": sense,
        "bounds": np.ravel(bounds).tolist(),
    }


def _program(matrices: dict[str, Any]) -> dsl.Problem:
    variables = dsl.Variable(
        len(matrices["types"]),
        vtype=[EPO.VarType(kind) for kind in matrices["types"]],
        lb=[-np.inf if bound is None else bound for bound in matrices["lower"]],
        ub=[np.inf if bound is None else bound for bound in matrices["upper"]],
    )
    predicted = dsl.Parameter(len(matrices["predicted"])) @ variables[matrices["predicted"]]
    objective = predicted + (np.array(matrices["fixed"]) @ variables + matrices["constant"])
    goal = {"min": dsl.Minimize, "max": dsl.Maximize}[matrices["sense"]]
    constraints = [_constraint(variables, **rows) for rows in matrices["constraints"]]
    return dsl.Problem(goal(objective), constraints)


def _constraint(
    variables: dsl.Variable, rows: Any, columns: Any, values: Any, sense: str, bounds: Any
) -> Any:
    matrix = sparse.csr_matrix((values, (rows, columns)), shape=(len(bounds), variables.size))
    left = dsl.expression.Affine({variables: matrix}, np.zeros(len(bounds)), (len(bounds),))
    return getattr(left, _COMPARISONS[sense])(np.array(bounds))
