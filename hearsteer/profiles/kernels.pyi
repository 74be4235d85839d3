from numpy.typing import NDArray

def add_distances(
    products: NDArray, first: int, norms: NDArray, weights: NDArray, classes: NDArray, sums: NDArray
) -> None: ...
def measures(
    x: NDArray,
    weights: NDArray,
    labels: NDArray,
    classes: int,
    sums: NDArray | None = None,
    without_copies: bool = False,
) -> tuple[float, float, float, int]: ...
def forest_votes(x: NDArray, roots: NDArray, feature: NDArray, right: NDArray, value: NDArray) -> NDArray: ...
