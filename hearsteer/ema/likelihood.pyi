from numpy.typing import NDArray

class Likelihood:
    size: int
    def __call__(self, values: NDArray) -> tuple[float, NDArray]: ...

class Situations(Likelihood):
    def __init__(self, design: NDArray, counts: NDArray) -> None: ...

class Ratings(Likelihood):
    def __init__(
        self,
        design: NDArray,
        first_row: NDArray,
        row: NDArray,
        grade: NDArray,
        count: NDArray,
        attributes: int,
        grades: int,
        pinned: int,
        probit: bool,
    ) -> None: ...
