"""The shipped network with weights of its own."""

from typing import TYPE_CHECKING, Any, NoReturn

from lure_toolkit.networks import model_files
from lure_toolkit.networks.history import Training
from lure_toolkit.networks.pretrained.architecture import NoisePredictor
from lure_toolkit.networks.pretrained.denoiser import Pretrained
from lure_toolkit.runtime.atomic import PathLike

if TYPE_CHECKING:
    from lure_toolkit.plots import Figure


class Adapted(Pretrained):
    """What `train` makes of `Pretrained`, and what `load` makes of its file.

    Attributes
    ----------
    training : Training
        Its ``best_step`` is 0 if the starting weights were kept.
    """

    is_trainable = False

    def __init__(self, network: NoisePredictor, training: Training, /, **options: Any) -> None:
        super().__init__(**options)
        self._network, self.training = network, training

    @property
    def network(self) -> NoisePredictor:
        """Its own module, on its device."""
        return self._network.to(self.device)

    def fit(self, *_: Any, **__: Any) -> NoReturn:
        """Refuse, since `tune` sets only its strength."""
        raise TypeError("Use networks.train to adapt it further.")

    def plot(self) -> Figure:
        """Plot the loss curve."""
        return self.training.plot()

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write one safetensors file, for `load` and ``lure denoise --model``."""
        model_files.write(path, self.network, self, self.training, overwrite=overwrite)
