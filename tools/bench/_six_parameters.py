"""The binaural model with two more parameters that change its predictions: filter width and slope."""

from numpy.typing import NDArray

from runner.models.binaural import binaural


def d_prime(
    level: NDArray,
    sigma_mon: NDArray,
    sigma_bin: NDArray,
    l_max: NDArray,
    delta_l_max: NDArray,
    erb_factor: NDArray,
    exponent: NDArray,
    rho: float,
    tone_ipd_deg: float,
    centre_hz: float,
    bandwidth_hz: float,
) -> NDArray:
    values = dict(locals())
    return binaural(**{name: value for name, value in values.items() if name != "exponent"}) ** exponent
