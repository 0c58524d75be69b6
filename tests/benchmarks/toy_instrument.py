"""A small synthetic spectrometer with faults that can be dialled in, to measure the audit against."""

import numpy as np

from fewphoton_designer.independence import audit_counts

CHANNELS = np.arange(200)


class ToyInstrument:
    """Four chemicals of six peaks each. A mask passes the channels where one of them is above the mean of all."""

    def __init__(self, seed, photons=200):
        self.rng = np.random.default_rng(seed)
        self.peaks = self.rng.uniform(10, 190, (4, 6, 1))
        self.heights = self.rng.uniform(0.3, 1, (4, 6, 1))
        self.photons = photons
        masks = self.spectra() > self.spectra().mean(axis=0)
        self.masks = np.vstack([masks, ~masks.any(axis=0)])

    def spectra(self, shift=0):
        spectra = 0.05 + (self.heights * np.exp(-(((CHANNELS - self.peaks - shift) / 3) ** 2) / 2)).sum(axis=1)
        return spectra / spectra.sum(axis=1, keepdims=True)

    def counts(self, label, runs, shift=0, stray=0, brightness=None):
        """`shift` is in channels, and `stray` is flat light as a multiple of the signal.

        The model's samples vary in brightness and background. Giving a `brightness` holds both still.
        """
        background = 0.05 * self.rng.lognormal(0, 0.5 if brightness is None else 0, (runs, 1)) + stray
        scale = self.rng.lognormal(0, 0.8, (runs, 1)) if brightness is None else brightness
        light = (self.spectra(shift)[int(label)] + background / len(CHANNELS)) / (1 + stray)
        return self.rng.poisson(self.photons * scale * light @ self.masks.T / len(self.masks))

    def audit(self, runs, chemicals=4, false_alarm=0.01, **faults):
        counts = np.vstack([self.counts(label, runs, **faults) for label in range(chemicals)])
        labels = np.repeat(np.arange(chemicals), runs).astype(str)
        return audit_counts(labels, counts, self.counts, false_alarm=false_alarm)
