"""Random inputs, and comparison by relative L2 error."""

import numpy as np

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]


def random_array(rng, shape, dtype=np.complex64):
    values = rng.standard_normal(shape)
    if np.issubdtype(dtype, np.complexfloating):
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values, dtype)


def tolerance(dtype):
    return 1e-5 if np.finfo(dtype).bits == 32 else 1e-11


def assert_close(actual, expected, rtol=1e-5):
    """Requires one shape and ‖actual − expected‖ ≤ rtol·‖expected‖, in double precision."""
    actual, expected = (np.asarray(x).astype(np.complex128) for x in (actual, expected))
    assert actual.shape == expected.shape
    error, size = (np.linalg.norm(x.ravel()) for x in (actual - expected, expected))
    assert error <= rtol * size, f"error {error:.3g} in a result of norm {size:.3g}"
