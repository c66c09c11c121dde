"""Denoises a step signal by thresholding its Haar coefficients, and saves thresholding.png."""

import matplotlib.pyplot as plt
import numpy as np

import bartorch
from bartorch import priors

NOISE, THRESHOLD = 0.1, 0.25

clean = np.repeat([0.0, 1.0, 0.3, -0.6, 0.5], [48, 56, 40, 64, 48])
noisy = clean + NOISE * np.random.default_rng(0).standard_normal(clean.shape)
coefficients = bartorch.fwt(noisy, 0, wavelet="haar")
survivors = np.flatnonzero(bartorch.soft_thresh(THRESHOLD, coefficients))
denoised = priors.Wavelet(0, THRESHOLD, family="haar", randshift=False).prox(noisy)

figure, (rule, spectrum, signal) = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")

values = np.linspace(-2, 2, 401)
rule.plot(values, values, color="0.7", linestyle=":")
for threshold in (0.25, 0.5, 1.0):
    rule.plot(values, bartorch.soft_thresh(threshold, values), label=f"t = {threshold}")
rule.set(title="Soft thresholding", xlabel="input", ylabel="output")

spectrum.semilogy(abs(coefficients), ".", color="0.7", label="set to zero")
spectrum.semilogy(survivors, abs(coefficients[survivors]), ".", label=f"{survivors.size} survivors")
spectrum.axhline(THRESHOLD, color="black", linewidth=0.8, label=f"t = {THRESHOLD}")
spectrum.set(title="Haar coefficients of the noisy signal", ylim=(3e-3, 10))
spectrum.set(xlabel="coefficient, coarse to fine", ylabel="modulus")

for name, estimate, color in [("noisy", noisy, "0.7"), ("denoised", denoised, "C0")]:
    error = np.sqrt(np.mean((estimate - clean) ** 2))
    signal.plot(estimate, color=color, label=f"{name}, RMS error {error:.3f}")
signal.plot(clean, color="black", linewidth=0.8, linestyle="--", label="true")
signal.set(title="The prox of the wavelet term", xlabel="sample", ylim=(-1, 2.1))

for panel in (rule, spectrum, signal):
    panel.legend()
figure.savefig("thresholding.png", dpi=100)
