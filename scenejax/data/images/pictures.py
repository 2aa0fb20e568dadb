"""An image that has been opened, and not yet decoded."""

from collections.abc import Callable
from typing import NamedTuple

from PIL import Image

from scenejax.data.images.deep_pixels import Samples


class Picture(NamedTuple):
    """What the header says, and how to decode the rest. Pillow's images hold at most 8 bits a channel."""

    width: int
    height: int
    is_grey: bool
    is_deep: bool
    decode: Callable[[], Image.Image | Samples]

    @property
    def memory(self) -> int:
        """Roughly the most bytes that decoding takes."""
        return self.width * self.height * (32 if self.is_deep else 12)
