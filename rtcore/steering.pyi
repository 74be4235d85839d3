import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtcore.table import ModelTable

class Steering:
    def __init__(
        self,
        table: ModelTable,
        coordinates: ArrayLike,
        prior: ArrayLike,
        lapses: ArrayLike,
        guess_rate: float,
        by_entropy: bool = False,
    ) -> None: ...
    def update(self, condition: int, level: int, correct: bool) -> None: ...
    def choose(self, condition: int | None = None) -> tuple[int, int]: ...
    @property
    def gains(self) -> NDArray[np.float64]: ...
    @property
    def predicted(self) -> NDArray[np.float64]: ...
    @property
    def variances(self) -> NDArray[np.float64]: ...
    def posterior(self) -> NDArray[np.float64]: ...
