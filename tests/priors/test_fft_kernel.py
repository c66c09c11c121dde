"""The native FFT against NumPy's in double precision."""

import numpy as np
import pytest

from bartorch import _native
from bartorch._ops.fft import Fourier

from support import assert_close, random_array


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((64, 32), (-2, -1)),
        ((45, 70), (-2, -1)),
        ((181, 46), (-1, -2)),
        ((9, 257), (-1,)),
        ((2, 121, 9), (-2,)),
        ((20, 12, 3), (-3, -2, -1)),
        ((3, 10, 1, 7), (-3, -2)),
        ((4096, 8), (-2,)),
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_kernel_matches_numpy(isa, shape, axes, dtype, rng):
    x, forward = random_array(rng, shape, dtype), Fourier(axes, False, 2.0)
    assert forward.kernel_suits(x)
    for primitive, reference in [(forward, np.fft.fftn), (forward.adjoint(), np.fft.ifftn)]:
        expected = 2 * reference(x.astype(np.complex128), axes=axes, norm="ortho")
        assert_close(primitive(x), expected, 8 * np.finfo(dtype).eps)


@pytest.mark.parametrize("shape", [(8, 263), (8, 8192), (2, 64)])
def test_other_shapes_go_to_the_librarys_own_fft(shape, rng):
    x, forward = random_array(rng, shape), Fourier((-1,), False, 2.0)
    assert not forward.kernel_suits(x)
    assert_close(forward(x), 2 * np.fft.fft(x, norm="ortho"))


@pytest.mark.parametrize(
    ("x", "message"), [(np.ones(4), "complex"), (np.ones(263, complex), "prime factor")]
)
def test_kernel_refuses_what_it_cannot_transform(x, message):
    with pytest.raises(ValueError, match=message):
        _native.core.run("fft", (1, -1, 0, 1.0), np.empty_like(x), x)
