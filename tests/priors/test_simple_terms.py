"""The pointwise, Fourier and Laplace terms on inputs whose answers are known."""

import numpy as np
import pytest
import torch

from bartorch import priors

from support import assert_close, random_array


@pytest.mark.parametrize(
    ("term", "x", "expected"),
    [
        (priors.L1(0.0), [0, 1 + 1j, -2], [0, 1 + 1j, -2]),
        (priors.L1(1.0), [3 + 4j], [2.4 + 3.2j]),
        (priors.L1(5e-26), [1e-25], [5e-26]),
        (priors.L1(1e19), [2e19], [1e19]),
        (priors.L1(1.0, 0), [0, 0], [0, 0]),
        (priors.L2(3.0), [4 - 8j], [1 - 2j]),
        (priors.NonNegative(), [-1 + 2j], [2j]),
    ],
)
def test_prox_of_known_inputs(backend, term, x, expected):
    assert_close(backend.run(term.prox, np.complex64(x)), expected)


def test_prox_sees_reversed_strides_and_lazy_conjugation():
    assert_close(priors.L1(1.0).prox(np.array([1.0, 2.0, 3.0])[::-1]), [2, 1, 0])
    assert_close(priors.L1(1.0).prox(torch.tensor([3 + 4j]).conj()), [2.4 - 3.2j])


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (priors.L1(2.0), lambda x: 2 * abs(x).sum()),
        (priors.L2(2.0), lambda x: (abs(x) ** 2).sum()),
        (priors.ImaginaryL1(2.0, 0), lambda x: 2 * np.linalg.norm(x.imag, axis=0).sum()),
        (priors.ImaginaryL2(2.0), lambda x: (x.imag**2).sum()),
        (priors.FourierL1(0, 2.0), lambda x: 2 * abs(np.fft.fft(x, axis=0)).sum()),
    ],
)
def test_value_is_the_functional(backend, term, expected, rng):
    x = random_array(rng, (5, 6))
    assert_close(backend.run(lambda x: term(x), x), expected(x))


def test_laplace_takes_the_image_to_be_zero_outside(backend):
    result = backend.run(priors.Laplace((0, 1), 1.0).apply_transform, np.ones((3, 3)))
    np.testing.assert_array_equal(result, [[7, 4, 7], [4, 0, 4], [7, 4, 7]])


def test_laplace_needs_exactly_two_axes():
    with pytest.raises(ValueError, match=r"Laplace: axes=\(0, 1, 2\) must be exactly two"):
        priors.Laplace((0, 1, 2), 1.0)


def test_a_real_image_has_no_imaginary_part_but_a_complex_spectrum(backend, rng):
    x = random_array(rng, (4, 6), np.float32)

    imaginary = backend.run(priors.ImaginaryL1(1.0).apply_transform, x)
    spectrum = backend.run(priors.FourierL1((0, 1), 1.0).apply_transform, x)

    assert (imaginary.dtype, spectrum.dtype) == (np.float32, np.complex64)
    assert not imaginary.any()
    assert_close(spectrum, np.fft.fft2(x))
