"""BART's `-R` strings, in which axes are bit masks: dimension d adds 2ᵈ."""

import dataclasses
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from bartorch._backends import backend_of
from bartorch._checks import as_axes, integer, integers, normalize_axes, optional
from bartorch._typing import Axes
from bartorch.linop.differences import as_factors
from bartorch.priors.base import Regularizer
from bartorch.priors.fourier import FourierL1
from bartorch.priors.imaginary import ImaginaryL1, ImaginaryL2
from bartorch.priors.laplace import Laplace
from bartorch.priors.lowrank import LocallyLowRank
from bartorch.priors.pointwise import L1, L2, NonNegative
from bartorch.priors.sparsity import ImageNIHT, WaveletNIHT
from bartorch.priors.variation import (
    InfimalConvolutionTGV,
    InfimalConvolutionTV,
    TotalGeneralizedVariation,
    TotalVariation,
)
from bartorch.priors.wavelet import Wavelet

_TERMS: dict[str, Any] = {
    "I": L1,
    "Q": L2,
    "S": NonNegative,
    "R1": ImaginaryL1,
    "R2": ImaginaryL2,
    "F": FourierL1,
    "P": Laplace,
    "W": Wavelet,
    "L": LocallyLowRank,
    "T": TotalVariation,
    "G": TotalGeneralizedVariation,
    "C": InfimalConvolutionTV,
    "V": InfimalConvolutionTGV,
    "N": ImageNIHT,
    "H": WaveletNIHT,
}
_ABSENT = {
    "M": "multiscale low rank is not available; use one LocallyLowRank term (L:A:B:w) for each "
    "block size, which penalises the whole image at every scale, with optim.admm",
    "TF": "TensorFlow graphs are not loaded; wrap the network in priors.ImplicitPrior",
}
#: A string has those of these fields that its term has, in this order.
_FIELDS = ("axes", "joint_axes", "weight", "count")
_DIMENSIONS = 16
_MAP_SETS = 4


def _options_of(term: Any) -> set[str]:
    return {field.name for field in dataclasses.fields(term) if field.kw_only}


def _fields_of(term: Any) -> list[str]:
    return [name for name in _FIELDS if name in term.__dataclass_fields__]


def from_bart(spec: str, *, dims: Sequence[int] | None = None, **options: Any) -> Regularizer:
    """The term that `bart pics -R spec` uses: `"W:3:0:0.01"` gives `Wavelet((-2, -1), 0.01)`.

    Args:
        spec: A letter and its fields, such as `T:axes:joint_axes:weight`. Axes are bit masks of
            BART's dimensions, and dimension d is axis −1 − d.
        dims: The BART dimension of each axis of the image, for one that lacks some of them, as
            `(10, 1, 0)` for `(frames, y, x)`. Mask bits of the other dimensions are dropped.
        options: What BART takes from separate flags, under the terms' keywords: `randshift`,
            `seed`, `family`, `block`, `overlapping`, `alpha`, `gamma`, `tvscales` and `tvscales2`.
            A term ignores those it does not have. Scales are in BART's order, lowest dimension
            first.
    """
    if not isinstance(spec, str):
        raise TypeError(f"from_bart: spec={spec!r} must be one string, such as 'W:3:0:0.01'")
    known = set().union(*map(_options_of, _TERMS.values()))
    for name in sorted(options.keys() - known):
        raise TypeError(f"from_bart: {name} is no option; they are {', '.join(sorted(known))}")
    axis_of = _axis_of_dimension(dims)
    try:
        term, arguments = _parse(spec)
        arguments |= {name: options[name] for name in _options_of(term) & options.keys()}
        if term is LocallyLowRank:
            return _low_rank(arguments, axis_of, has_dims=dims is not None)
        return term(**_in_axes(arguments, axis_of))
    except ValueError as error:
        raise ValueError(f"from_bart: in {spec!r}, {error}") from None


def _axis_of_dimension(dims: Any) -> dict[int, int]:
    listed = range(_DIMENSIONS)[::-1] if dims is None else integers(dims, "from_bart", "dims")
    if len(set(listed) & set(range(_DIMENSIONS))) < len(listed):
        raise ValueError(f"from_bart: dims={dims} must be distinct, and from 0 to 15")
    return {dimension: place - len(listed) for place, dimension in enumerate(listed)}


def _parse(spec: str) -> tuple[Any, dict[str, Any]]:
    """A string's term and its fields, with each mask as its dimensions, lowest first."""
    letter, *texts = spec.strip().split(":")
    if letter in _ABSENT:
        raise ValueError(_ABSENT[letter])
    if letter.startswith("-R"):
        raise ValueError("the flag -R must be left out")
    if letter not in _TERMS:
        raise ValueError(f"{letter!r} names no term; the letters are {', '.join(_TERMS)}")
    names = _fields_of(_TERMS[letter])
    if len(texts) != len(names):
        raise ValueError(f"the fields must be {':'.join([letter, *names])}")
    return _TERMS[letter], {n: _read(n, text) for n, text in zip(names, texts, strict=True)}


def _read(name: str, text: str) -> Any:
    if name == "weight":
        # Python also reads "1_0" and other scripts' digits, which BART does not.
        with suppress(ValueError):
            if text.isascii() and "_" not in text:
                return float(text)
        raise ValueError(f"weight {text!r} is not a number")
    number = int(text) if re.fullmatch("[0-9]{1,9}", text) else None
    if name == "count":
        if number is None:
            raise ValueError(f"count {text!r} must be a whole percentage, from 0 to 100")
        return number
    if number is None or number >> _DIMENSIONS:
        raise ValueError(
            f"{name} {text!r} must be a bit mask from 0 to 65535, such as 3 for dimensions 0 and 1"
        )
    return [dimension for dimension in range(_DIMENSIONS) if number >> dimension & 1]


def _in_axes(arguments: dict[str, Any], axis_of: dict[int, int]) -> dict[str, Any]:
    """The arguments with axes for dimensions, and scales in the order of those axes."""
    converted = dict(arguments)
    for name in {"axes", "joint_axes"} & arguments.keys():
        converted[name] = _axes(arguments[name], axis_of)
    for name in ("tvscales", "tvscales2"):
        if arguments.get(name) is not None:
            scales, dimensions = as_factors(arguments[name], "from_bart", name), arguments["axes"]
            if len(scales) != len(dimensions):
                raise ValueError(f"{name}={scales} must have one entry for each of {dimensions=}")
            by_axis = dict(zip(map(axis_of.get, dimensions), scales, strict=True))
            converted[name] = tuple(by_axis[axis] for axis in converted["axes"])
    return converted


def _axes(dimensions: Sequence[int], axis_of: dict[int, int]) -> Axes:
    return tuple(sorted(axis_of[dimension] for dimension in dimensions if dimension in axis_of))


def _low_rank(arguments: dict[str, Any], axis_of: dict[int, int], *, has_dims: bool) -> Regularizer:
    """`L:A:B`, where A is a block's rows, and B those of them that are cut into blocks."""
    rows, tiled = (_axes(arguments.pop(name), axis_of) for name in ("axes", "joint_axes"))
    if not set(tiled) <= set(rows):
        raise ValueError(
            "the second mask (the axes cut into blocks) must be within the first (a block's rows), "
            "as in L:3:3:w; BART scrambles the matrices otherwise"
        )
    if tiled != rows:
        edge = optional(integer)(arguments.get("block", LocallyLowRank.block), "from_bart", "block")
        arguments["block"] = tuple(edge if axis in tiled else None for axis in rows)
    if has_dims and _MAP_SETS in axis_of:
        others = _axes([dimension for dimension in axis_of if dimension != _MAP_SETS], axis_of)
        columns = tuple(axis for axis in others if axis not in rows)
        return LocallyLowRank(rows, joint_axes=columns, **arguments)
    return LocallyLowRank(rows, joint_axes=..., **arguments)


def to_bart(term: Regularizer, ndim: int) -> str:
    """See `Regularizer.to_bart`."""
    owner = f"{type(term).__name__}.to_bart"
    if integer(ndim, owner, "ndim") > _DIMENSIONS:
        raise ValueError(f"{owner}: {ndim=} is more than BART's {_DIMENSIONS} dimensions")
    letter = next((letter for letter, cls in _TERMS.items() if type(term) is cls), None)
    if letter is None:
        raise ValueError(f"{owner}: BART has no -R string for this term")
    values = {name: getattr(term, name) for name in _fields_of(term)}
    if isinstance(term, LocallyLowRank):
        values["joint_axes"] = _tiled_axes(term, ndim, owner)
    return ":".join([letter, *(_write(n, value, ndim, owner) for n, value in values.items())])


def _write(name: str, value: Any, ndim: int, owner: str) -> str:
    if name == "count":
        return str(value)
    if name != "weight":
        return str(sum(1 << -1 - axis for axis in normalize_axes(value, (1,) * ndim, owner, name)))
    if getattr(value, "ndim", 0):
        raise ValueError(f"{owner}: weight has shape {tuple(value.shape)}; BART takes one number")
    return repr(float(backend_of(value).to_numpy(value)))


def _tiled_axes(term: LocallyLowRank, ndim: int, owner: str) -> Axes:
    axes = as_axes(term.axes, owner, "axes")
    if isinstance(term.joint_axes, tuple) and len(axes) + len(term.joint_axes) < ndim:
        raise ValueError(
            f"{owner}: joint_axes={term.joint_axes} leaves batch axes among {ndim=}, but BART "
            "takes all other axes as the columns; use joint_axes=..., on one item at a time"
        )
    edges = term.block if isinstance(term.block, tuple) else (term.block,) * len(axes)
    if len(set(edges) - {None}) > 1:
        raise ValueError(f"{owner}: block={term.block} has several edges, but BART's -b is one")
    return tuple(axis for axis, edge in zip(axes, edges, strict=True) if edge is not None)
