"""What the SENSE models share: coil maps, and the form of their normal operators."""

from dataclasses import dataclass
from functools import cache
from typing import final

from bartorch._backends import namespace, opaque, static, traced
from bartorch._checks import as_complex, as_floating, as_shape, beside, restore_precision
from bartorch._ops.coils import CoilConvolution
from bartorch._ops.contract import multiply, with_rank
from bartorch._typing import Array, Axes, Shape
from bartorch.linop.base import LinearOperator

_convolution = cache(CoilConvolution)  # shared, since a primitive prepares itself once


@dataclass(frozen=True)
class Sense(LinearOperator):
    """An image seen through coil maps. A subclass says how each coil's view is sampled."""

    maps: Array = traced(as_floating)
    image_shape: Shape = static(as_shape)

    @property
    def _set_axes(self) -> int:
        """1 if the maps and the image have an axis of sets, and 0 if not."""
        return int(vars(self)["sets"])  # a subclass's field, as it comes last in the constructor

    @property
    def _space(self) -> Shape:
        return tuple(self.maps.shape[self._set_axes + 1 :])

    @property
    def _frames(self) -> Shape:
        return self.image_shape[: 1 - self.maps.ndim]

    @property
    def _coils(self) -> int:
        return self.maps.shape[self._set_axes]

    @property
    def _sets(self) -> int:
        return self.maps.shape[0] if self._set_axes else 1

    @property
    def ishape(self) -> Shape:
        return self.image_shape

    def __post_init__(self) -> None:
        super().__post_init__()
        owner, shape = type(self).__name__, tuple(self.maps.shape)
        layout = "(sets, coils, *space)" if self._set_axes else "(coils, *space)"
        remedy = "" if self._set_axes else "; for several sets of maps, pass sets=True"
        if not 1 <= len(self._space) <= 3 or 0 in shape:
            raise ValueError(
                f"{owner}: maps has shape {shape}, but must be {layout} with 1 to 3 spatial axes, "
                f"none of them empty{remedy}"
            )
        ending = shape[: self._set_axes] + self._space
        if self.image_shape[-len(ending) :] != ending:
            raise ValueError(
                f"{owner}: image_shape={self.image_shape} must end in {ending}, since maps of "
                f"shape {shape} are {layout}{remedy}"
            )

    @opaque
    def normal(self, x: Array) -> Array:
        """AᴴAx. To apply it many times, keep `A.gram()`."""
        image = self._accept(x, self.ishape, "x")
        return restore_precision(self._gram_like(image)._forward(image), x)

    def gram(self) -> LinearOperator:
        """AᴴA as an operator, prepared in the precision of the maps."""
        return self._gram_like(self.maps)

    def _gram_like(self, like: Array) -> LinearOperator:
        """AᴴA, prepared in the precision of `like`."""
        raise NotImplementedError

    def _beside(self, name: str, x: Array) -> Array:
        """One of the operator's arrays, in the precision of `x`."""
        return beside(getattr(self, name), x, type(self).__name__, name)

    def _maps_by_set(self, x: Array) -> Array:
        return with_rank(self._beside("maps", x), len(self._space) + 2)

    def _expand(self, x: Array) -> Array:
        """The coil images, `(*frames, coils, *space)`."""
        xp, space = namespace(x), self._space
        x = xp.reshape(as_complex(x), (*self._frames, self._sets, 1, *space))
        images = multiply(x, self._maps_by_set(x), summed=(-len(space) - 2,))
        return xp.reshape(images, (*self._frames, self._coils, *space))

    def _combine(self, images: Array) -> Array:
        """The adjoint of `_expand`."""
        xp, space = namespace(images), self._space
        images = xp.reshape(images, (*self._frames, 1, self._coils, *space))
        x = multiply(images, self._maps_by_set(images), summed=(-len(space) - 1,), conjugate=True)
        return xp.reshape(x, self.image_shape)

    def _per_coil(self, name: str, samples: Shape) -> Shape:
        """The shape with which a pattern or weights broadcast to `(*frames, coils, *samples)`."""
        given = tuple(getattr(self, name).shape)
        whole, cut = (*self._frames, self._coils, *samples), -len(samples)
        shape = given
        if len(given) < len(whole):
            shape = (1,) * (len(whole) - 1 - len(given)) + given
            shape = (*shape[:cut], 1, *shape[cut:])
        if len(shape) > len(whole) or any(
            n not in (1, full) for n, full in zip(shape, whole, strict=True)
        ):
            raise ValueError(
                f"{type(self).__name__}: {name} has shape {given}, but must broadcast to "
                f"{(*self._frames, *samples)}, or have every axis of the k-space, {whole}"
            )
        return shape

    def _filter_between_maps(self, transfer: Array) -> LinearOperator:
        """The normal operator for a `transfer` as `CoilConvolution` takes it."""
        xp, spatial = namespace(transfer), len(self._space)
        maps = xp.permute_dims(self._maps_by_set(transfer), (1, 0, *range(2, spatial + 2)))
        # Where the transfer is constant an FFT meets its inverse. Libraries are fastest, or copy
        # least, when the remaining axes come last.
        order = tuple(sorted(range(-spatial, 0), key=lambda axis: transfer.shape[axis] > 1))
        return _CoilFilter(
            _packed(with_rank(_reorder(maps, order), transfer.ndim)),
            _packed(_reorder(transfer, order)),
            self.image_shape,
            (*self._frames, 1, self._sets, *self._space),
            order,
            sum(transfer.shape[axis] > 1 for axis in order),
            type(self).__name__,
        )


@final
@dataclass(frozen=True)
class _CoilFilter(LinearOperator):
    """`CoilConvolution`, whose operands have their spatial axes in `order`."""

    maps: Array
    transfer: Array
    shape: Shape = static()
    operand_shape: Shape = static()
    order: Axes = static()
    transformed: int = static()
    owner: str = static()

    @property
    def ishape(self) -> Shape:
        return self.shape

    def _forward(self, x: Array) -> Array:
        xp, order = namespace(x), self.order
        x = _reorder(xp.reshape(as_complex(x), self.operand_shape), order)
        maps, transfer = (beside(a, x, self.owner, "maps") for a in (self.maps, self.transfer))
        result = _convolution(len(order), self.transformed)(x, maps, transfer)
        back = tuple(order.index(axis) - len(order) for axis in sorted(order))
        return xp.reshape(_reorder(result, back), self.shape)

    _adjoint = _forward


def _reorder(x: Array, order: Axes) -> Array:
    """`x` with its last axes in this order."""
    if order == tuple(sorted(order)):
        return x
    moved = (x.ndim + axis for axis in order)
    return namespace(x).permute_dims(x, (*range(x.ndim - len(order)), *moved))


def _packed(x: Array) -> Array:
    """`x` in C order, so that no kernel call has to copy it."""
    xp = namespace(x)
    return xp.reshape(xp.reshape(x, (-1,)), x.shape)
