"""Every term of BART's, with the traits that decide which generic tests hold for it."""

from dataclasses import KW_ONLY, dataclass

import pytest

from bartorch import priors

#: Batch, frames, y, x. No entry transforms or joins the batch axis, and all count from the end.
SHAPE = (2, 3, 8, 10)
SPACE, FRAMES, ALL = (-2, -1), -3, (-3, -2, -1)


@dataclass(frozen=True)
class Entry:
    """A term for images of `SHAPE`."""

    label: str
    term: priors.Regularizer
    _: KW_ONLY
    #: Each penalty's prox is exactly that of its value, and the value is convex.
    exact: bool = True
    #: The prox acts on the image itself, as IST and FISTA need.
    identity: bool = False
    #: The prox depends on `iteration`.
    shifting: bool = False
    #: The term has several penalties, over auxiliary variables.
    auxiliary: bool = False
    #: The term has no weight, and its value is 0 or infinite.
    constraint: bool = False
    #: The prox keeps a share of the coefficients, as NIHT needs.
    sparsity: bool = False


_SPARSE = {"exact": False, "identity": True, "constraint": True, "sparsity": True}
_SCALES = {"tvscales": (0.2, 1.0, 1.0), "tvscales2": (2.0, 0.3, 0.4)}

CATALOGUE = (
    Entry("L1", priors.L1(0.7), identity=True),
    Entry("L1-joint", priors.L1(1.5, FRAMES), identity=True),
    Entry("L2", priors.L2(0.7), identity=True),
    Entry("NonNegative", priors.NonNegative(), identity=True, constraint=True),
    Entry("ImaginaryL1", priors.ImaginaryL1(1.2, FRAMES)),
    Entry("ImaginaryL2", priors.ImaginaryL2(0.7)),
    Entry("FourierL1", priors.FourierL1(SPACE, 0.7)),
    Entry("Laplace", priors.Laplace(SPACE, 1.5, FRAMES)),
    Entry("TV", priors.TotalVariation(SPACE, 1.2)),
    Entry("TV-joint", priors.TotalVariation(SPACE, 2.5, FRAMES, tvscales=(2.0, 0.5))),
    Entry("TGV", priors.TotalGeneralizedVariation(SPACE, 0.9, tvscales=(1.5, 1)), auxiliary=True),
    Entry("ICTV", priors.InfimalConvolutionTV(ALL, 0.9, gamma=(1, 2), **_SCALES), auxiliary=True),
    Entry("ICTGV", priors.InfimalConvolutionTGV(ALL, 0.9, **_SCALES), auxiliary=True),
    Entry("Haar", priors.Wavelet(SPACE, 0.7, family="haar", randshift=False), identity=True),
    Entry("Wavelet", priors.Wavelet(SPACE, 1.5, FRAMES), exact=False, identity=True, shifting=True),
    Entry(
        "LowRank",
        priors.LocallyLowRank(SPACE, 0.6, FRAMES, block=(4, 5), randshift=False),
        identity=True,
    ),
    Entry(
        "LowRank-shifting",
        priors.LocallyLowRank(SPACE, 0.6, FRAMES, block=4),
        exact=False,
        identity=True,
        shifting=True,
    ),
    Entry("ImageNIHT", priors.ImageNIHT(SPACE, 30), **_SPARSE),
    Entry("WaveletNIHT", priors.WaveletNIHT(SPACE, 25, FRAMES), shifting=True, **_SPARSE),
)


def entries(**traits):
    """The entries with these traits, as pytest parameters."""
    chosen = [e for e in CATALOGUE if all(getattr(e, name) == traits[name] for name in traits)]
    assert chosen, f"no term has {traits}"
    return [pytest.param(entry, id=entry.label) for entry in chosen]


def terms(**traits):
    """The terms with these traits, as pytest parameters."""
    return [pytest.param(entry.values[0].term, id=entry.id) for entry in entries(**traits)]
