from numpy.typing import NDArray

def log_mel(
    speech: NDArray,
    speech_gain: float,
    noise: NDArray,
    offset: int,
    noise_gain: float,
    points: NDArray,
    threshold_db: NDArray,
) -> NDArray: ...
def cepstral_features(levels: NDArray, cosines: NDArray, blur: NDArray | None, out: NDArray) -> None: ...
