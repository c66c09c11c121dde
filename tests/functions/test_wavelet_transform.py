import numpy as np
import pytest
import pywt

from bartorch import fwt, iwt

from support import assert_close, assert_derivatives_match, random_array, recordings

FAMILIES = ["haar", "dau2", "cdf44", "cdf97"]


@pytest.mark.parametrize("case", recordings("function", "fwt"))
def test_fwt_gives_barts_coefficients(backend, case):
    result = backend.run(lambda x: fwt(x, **case["args"]), case.array("x"))
    assert_close(result, case.array("y"), case["rtol"])


@pytest.mark.parametrize("case", recordings("function", "iwt"))
def test_iwt_gives_barts_image(backend, case):
    result = backend.run(lambda x: iwt(x, case["image_shape"], **case["args"]), case.array("x"))
    assert_close(result, case.array("y"), case["rtol"])


@pytest.mark.parametrize(("wavelet", "name"), [("haar", "haar"), ("dau2", "db2")])
def test_one_axis_agrees_with_pywavelets(backend, wavelet, name, rng):
    x = random_array(rng, 61, np.float64)
    expected = np.concatenate(pywt.wavedec(x, name, "symmetric", level=3))
    assert_close(backend.run(lambda x: fwt(x, 0, wavelet=wavelet), x), expected, 1e-12)


@pytest.mark.parametrize("wavelet", FAMILIES)
@pytest.mark.parametrize(
    ("shape", "axes"), [((2, 3), (0, 1)), ((35, 2, 5), (2, 0)), ((1, 4), (0,)), ((0, 9), (1,))]
)
def test_iwt_undoes_fwt_on_short_and_scattered_axes(backend, wavelet, shape, axes, rng):
    x = random_array(rng, shape, np.complex128)
    back = backend.run(
        lambda x: iwt(fwt(x, axes, wavelet=wavelet), shape, axes, wavelet=wavelet), x
    )
    assert_close(back, x, 1e-10)


def test_iwt_is_a_left_inverse_and_not_the_adjoint(backend):
    impulse = np.eye(16)[0]
    assert np.sum(backend.run(lambda x: fwt(x, 0), impulse) ** 2) == pytest.approx(1.75)


@pytest.mark.parametrize("wavelet", FAMILIES)
def test_both_transforms_have_their_true_derivatives(framework, wavelet, rng):
    shape, x = (3, 34), random_array(rng, (3, 34), np.complex128)
    coefficients = random_array(rng, fwt(x, (0, 1), wavelet=wavelet).shape, np.complex128)

    def both(x, coefficients):
        mixed = fwt(x, (0, 1), wavelet=wavelet) * coefficients
        return iwt(mixed, shape, (0, 1), wavelet=wavelet)

    assert_derivatives_match(framework, both, [x, coefficients], rng)


def test_coefficients_of_another_shape_are_refused():
    with pytest.raises(ValueError, match=r"iwt: input has shape \(16,\).* has shape \(18,\)"):
        iwt(np.zeros(16), (16,), 0)


def test_an_unknown_family_is_refused_with_the_known_ones():
    with pytest.raises(ValueError, match="fwt: wavelet='db4' must be one of 'haar', 'dau2'"):
        fwt(np.zeros(16), 0, wavelet="db4")
