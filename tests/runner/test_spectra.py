"""From a spectrum to a sound in single precision, against double precision."""

import numpy as np
import pytest

from runner.signals import band_spectra, from_spectrum


@pytest.mark.parametrize("frames", [960, 4801, 28_800, 30_010])
@pytest.mark.parametrize("high_hz", [200, 20_000])
def test_it_is_the_inverse_fft(frames, high_hz):
    spectra = band_spectra(2, frames, 48_000, 50, high_hz, np.random.RandomState(1))
    spectra[:, 0] = 0.3
    wanted = np.fft.irfft(spectra.astype(complex), frames, norm="forward")
    np.testing.assert_allclose(from_spectrum(spectra, frames), wanted, atol=3e-6)
    np.testing.assert_allclose(from_spectrum(spectra[1], frames), wanted[1], atol=3e-6)
