"""What is timed: the headline sizes, and a sweep of shapes that nothing was tuned to."""

import numpy as np

from benchmarks.work import WEIGHT, Work, fourier, function, solve, term, threshold

PLANE, VOLUME = (-2, -1), (-3, -2, -1)
LOW_RANK_WEIGHT = 0.7  # puts the threshold among the singular values of noise


def wavelet(shape, axes=PLANE, note="", family="dau2", joint_axes=(), **work):
    make = term("Wavelet", axes, WEIGHT, joint_axes, family=family)
    return Work(f"Wavelet {family}{note}", shape, make, **work)


def low_rank(shape, axes=PLANE, note="", block=8, overlapping=False, **work):
    make = term("LocallyLowRank", axes, LOW_RANK_WEIGHT, block=block, overlapping=overlapping)
    # BART wrongly zeroes many blocks of pure complex noise, and skips their SVDs.
    return Work(f"Low rank, block {block}{note}", shape, make, mean=2.0, **work)


def tv(shape, axes=PLANE, note="", joint_axes=(), **work):
    return Work(f"TV{note}", shape, term("TotalVariation", axes, WEIGHT, joint_axes), **work)


def l1(shape, joint_axes=(), **work):
    name = f"L1, joint over {joint_axes}" if joint_axes else "L1"
    return Work(name, shape, term("L1", WEIGHT, joint_axes), **work)


HEADLINE = [
    wavelet((256, 256)),
    wavelet((320, 368)),
    wavelet((16, 256, 256)),
    wavelet((128, 128, 128), VOLUME),
    low_rank((4, 256, 256)),
    low_rank((12, 256, 256)),
    low_rank((32, 192, 192)),
    tv((256, 256)),
    tv((128, 128, 128), VOLUME),
    l1((8, 256, 256), (0,)),
    l1((256, 256)),
    l1((128, 256, 256)),
    l1((32, 32)),
]

_WAVELET = ("Wavelet", PLANE, 0.05)
_TV = ("TotalVariation", PLANE, 0.05)
_INNER = np.s_[:, 8:-8, 8:-8]  # BART darkens the edges of overlapping blocks

SWEEP = [
    wavelet((251, 199)),
    wavelet((251, 199), family="haar"),
    wavelet((251, 199), family="cdf44"),
    wavelet((100_003,), (-1,)),
    wavelet((600, 19, 23)),
    wavelet((37, 53, 61), VOLUME, family="cdf44"),
    wavelet((17, 19, 23, 29), (-4, -3, -2, -1)),
    wavelet((131, 97, 3), (-3, -2), ", leading axes"),
    wavelet((67, 5, 101), (-3, -1), ", axes apart"),
    wavelet((6, 131, 97), PLANE, ", joint first", joint_axes=(-3,)),
    wavelet((131, 97, 6), (-3, -2), ", joint last", joint_axes=(-1,)),
    wavelet((251, 199), dtype=np.float32),
    wavelet((251, 199), dtype=np.complex128),
    wavelet((251, 199), strided=True),
    low_rank((2, 131, 97)),
    low_rank((7, 131, 97), block=4),
    low_rank((20, 154, 112), block=5),
    low_rank((24, 131, 97), block=16),
    low_rank((64, 67, 61)),
    low_rank((64, 67, 61), block=12),
    low_rank((6, 29, 37, 41), VOLUME, block=4),
    low_rank((5, 48, 40), PLANE, ", overlapping", overlapping=True, compared=_INNER),
    low_rank((131, 97, 9), (-3, -2), ", frames last", compared=None),
    low_rank((9, 131, 97), dtype=np.float32),
    low_rank((9, 131, 97), dtype=np.complex128),
    low_rank((9, 131, 97), strided=True),
    tv((251, 199)),
    tv((100_003,), (-1,)),
    tv((600, 19, 23)),
    tv((17, 19, 23, 29), (-4, -3, -2, -1)),
    tv((131, 97, 3), (-3, -2), ", leading axes"),
    tv((67, 5, 101), (-3, -1), ", axes apart"),
    tv((131, 97, 6), (-3, -2), ", joint last", joint_axes=(-1,)),
    tv((251, 199), dtype=np.float32),
    tv((251, 199), dtype=np.complex128),
    l1((251, 199), strided=True),
    l1((251, 199), dtype=np.complex128),
    l1((20_011, 3), (-1,)),
    l1((7, 101, 5, 23), (-4, -2)),
    Work("L2", (251, 199), term("L2", WEIGHT)),
    Work("NonNegative", (251, 199), term("NonNegative")),
    Work("ImaginaryL1", (251, 199), term("ImaginaryL1", WEIGHT)),
    Work("FourierL1", (3, 150, 198), term("FourierL1", PLANE, WEIGHT)),
    Work("FourierL1, leading axis", (23, 131, 97), term("FourierL1", (-3,), WEIGHT)),
    Work("Laplace", (251, 199), term("Laplace", PLANE, WEIGHT)),
    Work("soft_thresh", (251, 199), threshold("soft_thresh")),
    Work("hard_thresh", (251, 199), threshold("hard_thresh")),
    Work("fwt", (251, 199), function("fwt", PLANE)),
    Work("fwt cdf97", (251, 199), function("fwt", PLANE, wavelet="cdf97")),
    Work("iwt cdf97", (41, 53, 61), function("iwt", (41, 53, 61), VOLUME, wavelet="cdf97")),
    Work("fft", (5, 150, 198), fourier(PLANE)),
    Work("CG, 20 steps", (5, 150, 198), solve("cg", (150, 198), 5, lambda_=0.1, maxiter=20)),
    Work("IST, wavelet", (5, 150, 198), solve("ist", (150, 198), 5, _WAVELET)),
    Work("FISTA, wavelet", (5, 131, 97), solve("fista", (131, 97), 5, _WAVELET)),
    Work(
        "FISTA, low rank",
        (9, 4, 70, 90),
        solve("fista", (9, 70, 90), 4, ("LocallyLowRank", PLANE, 0.05)),
    ),
    Work(
        "FISTA, wavelet, 3-D",
        (4, 36, 50, 60),
        solve("fista", (36, 50, 60), 4, ("Wavelet", VOLUME, 0.05), spatial_ndim=3),
    ),
    Work(
        "PRIDU, TV, 30 rounds",
        (5, 150, 198),
        solve("pridu", (150, 198), 5, _TV, maxiter=30),
        compared=None,
    ),
]

BY_LABEL = {work.label: work for work in HEADLINE + SWEEP}
