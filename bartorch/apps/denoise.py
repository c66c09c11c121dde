"""Any terms, image in and image out."""

from typing import Any

from bartorch._checks import as_floating, require_finite
from bartorch._typing import Array
from bartorch.linop import Identity
from bartorch.optim import choose_solver
from bartorch.optim.problem import Terms, as_terms


def denoise(
    image: Array,
    regularizers: Terms,
    *,
    solver: str | None = None,
    progress: bool = False,
    **settings: Any,
) -> Array:
    """argmin ½‖x − image‖² + Σ terms.

    For one term on the image itself, this is its prox, with its first shift. Other terms go to the
    solver that `optim.choose_solver` picks, or to the one named, with `settings` such as `maxiter`
    and `tol`. `progress` shows that solver's bar on standard error.
    """
    values = as_floating(image, "denoise", "image")
    terms = as_terms(regularizers, "denoise", "regularizers")
    shape = tuple(values.shape)
    has_prox = len(terms) == 1 and terms[0].transform_is_identity(shape)
    if has_prox and solver is None and not settings:
        return terms[0].attached().prox(image, 1.0, image_shape=shape, iteration=0)
    require_finite(values, "denoise", "image")
    method = choose_solver(terms, shape, solver, **settings)
    return method.solve(image, Identity(shape), progress=progress).x
