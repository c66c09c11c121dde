"""Picks a solver from what the terms' plans say of themselves."""

import inspect
from typing import Any

from bartorch._checks import as_shape, one_of
from bartorch._typing import Scalar, Shape
from bartorch.optim.admm import ADMM
from bartorch.optim.base import Solver
from bartorch.optim.cg import CG
from bartorch.optim.niht import NIHT, is_sparsity_constraint
from bartorch.optim.pridu import PRIDU
from bartorch.optim.problem import Terms, as_terms
from bartorch.optim.proximal_gradient import FISTA, IST
from bartorch.optim.scalars import constant
from bartorch.priors import Regularizer

SOLVERS: dict[str, Any] = {
    solver.__name__.lower(): solver for solver in (CG, IST, FISTA, NIHT, ADMM, PRIDU)
}


def choose_solver(
    terms: Terms, image_shape: Shape, name: str | None = None, **settings: Any
) -> Solver:
    """A solver for these terms: the one named, or else the first that fits.

    That is CG for no terms or quadratic ones, NIHT for one sparsity constraint, FISTA for one term
    on the image itself, and ADMM for the rest. Settings of None are left at the solver's defaults.
    """
    listed = as_terms(terms, "choose_solver", "terms")
    shape = as_shape(image_shape, "choose_solver", "image_shape")
    name = _fitting(listed, shape) if name is None else one_of(name, SOLVERS, "optim", "solver")
    given = {key: value for key, value in settings.items() if value is not None}
    for key, value in given.items():
        _require_setting(name, key, value)
    return SOLVERS[name](_total_weight(listed, shape) if name == "cg" else listed, **given)


def _fitting(terms: tuple[Regularizer, ...], shape: Shape) -> str:
    if all(_is_quadratic(term, shape) for term in terms):
        return "cg"
    if is_sparsity_constraint(terms, shape):
        return "niht"
    return "fista" if len(terms) == 1 and terms[0].transform_is_identity(shape) else "admm"


def _is_quadratic(term: Regularizer, shape: Shape) -> bool:
    plan = term.build(shape)
    return plan.is_identity and plan.penalties[0].function.is_squared_norm


def _total_weight(terms: tuple[Regularizer, ...], shape: Shape) -> Scalar:
    total = 0.0
    for term in terms:
        if not _is_quadratic(term, shape):
            raise ValueError(
                f"CG takes only terms weight·½‖x‖², but got {term!r}; use FISTA, ADMM or PRIDU"
            )
        weight = getattr(term, "weight", 1.0) * term.build(shape).penalties[0].factor
        total = total + (weight if term.attached() is term else constant(weight))
    return total


def _settings(name: str) -> list[str]:
    parameters = inspect.signature(SOLVERS[name]).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]


def _require_setting(name: str, key: str, value: Any) -> None:
    if key in _settings(name):
        return
    others = " or ".join(repr(other) for other in SOLVERS if key in _settings(other))
    raise ValueError(
        f"{name.upper()} has no setting {key}={value!r}, only {', '.join(_settings(name))}; "
        + (f"leave it out, or pass solver={others}" if others else "no other solver has it either")
    )
