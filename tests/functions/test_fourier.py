import numpy as np
import pytest

import bartorch

from support import DTYPES, assert_close, assert_derivatives_match, random_array


def centred_matrix(n):
    offsets = np.arange(n) - n // 2
    return np.exp(-2j * np.pi * np.outer(offsets, offsets) / n) / np.sqrt(n)


def test_the_transforms_are_the_centred_unitary_sums(backend, rng):
    x, rows, columns = random_array(rng, (6, 2, 7)), centred_matrix(6), centred_matrix(7)

    forward = backend.run(lambda x: bartorch.fft(x, (0, -1)), x)
    inverse = backend.run(lambda x: bartorch.ifft(x, (0, -1)), x)

    assert_close(forward, np.einsum("ai,ibj,cj->abc", rows, x, columns))
    assert_close(inverse, np.einsum("ai,ibj,cj->abc", rows.conj(), x, columns.conj()))


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_impulse_at_the_centre_is_flat(backend, dtype):
    impulse = np.zeros((5, 2, 6), dtype)
    impulse[2, :, 3] = 1

    result = backend.run(lambda x: bartorch.fft(x, (0, 2)), impulse)

    assert result.dtype == np.result_type(dtype, np.complex64)
    assert_close(result, np.full(impulse.shape, 30**-0.5))


@pytest.mark.parametrize("axes", [(), (0,), (2, 1)])
def test_ifft_undoes_fft(backend, axes, rng):
    x = random_array(rng, (3, 1, 7))

    assert_close(backend.run(lambda x: bartorch.ifft(bartorch.fft(x, axes), axes), x), x)


def test_derivatives_match_finite_differences(framework, rng):
    x = random_array(rng, (3, 4), np.float64)

    assert_derivatives_match(framework, lambda x: bartorch.fft(x, (0, 1)), [x], rng)
