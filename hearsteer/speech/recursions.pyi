from numpy.typing import NDArray

TERM_COUNT: int
TILE_FRAMES: int

def accumulate(
    features: NDArray,
    starts: NDArray,
    chains: NDArray,
    weights: NDArray,
    log_stay: NDArray,
    log_advance: NDArray,
    windows: NDArray,
    negligible: float,
    margin: int,
) -> NDArray: ...
def count_correct(
    features: NDArray,
    starts: NDArray,
    spoken: NDArray,
    weights: NDArray,
    log_stay: NDArray,
    log_advance: NDArray,
    model_starts: NDArray,
    slot_starts: NDArray,
) -> NDArray: ...
