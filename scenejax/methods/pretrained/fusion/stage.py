"""The fusion paper's method as a stage."""

from jaxtyping import PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.methods.pretrained.fusion.fine_tuning import FineTuning
from scenejax.methods.pretrained.fusion.model import FusionModel
from scenejax.stages.base import Info
from scenejax.stages.registry import register


@register("fusion")
class Fusion(FusionModel):
    """Pretrained backbones under one dense layer, fine-tuned from the top. It is features and head in one.

    Training stops on the validation view, or without one on a tenth of the images, and keeps the best epoch.

    The scores are W₂·dropout(ReLU(W₁·[f₁(x), f₂(x)])), so it maps `(n, h, w, c)` to `(n, classes)`.

    >>> sj.Fusion(("resnet18", "vgg16"), thaw=2).brief
    "Fusion(backbones=('resnet18', 'vgg16'), thaw=2)"

    Attributes:
        backbones: Names as for `Backbone`.
        mode: "pool" averages each last map; "flatten" keeps all of it, as the paper does.
        hidden, dropout, l2: The dense layer's width and dropout, and the penalty on both dense kernels.
        learning_rate: Adam's first rate for the head.
        thawed_share: The share of that rate for thawed blocks.
        head_epochs: Epochs before any block thaws.
        thaw: How many blocks of each backbone thaw, from the top. `None` is all.
        thaw_every: Epochs between one block and the next.
        epochs: The most epochs in all.
        plateau: Epochs with no better validation result before the rate falls to a tenth.
        patience: Such epochs before training stops. It never stops while blocks are still to thaw.
        final_epochs: After the best epoch is chosen, so many more train on the validation images too, at a
            falling rate.
        views: With 0, each batch is flipped and rotated afresh. Otherwise training draws from this many fixed
            views, whose activations below the thawed blocks are computed once and cached on disk.
        flips: Average a prediction over the mirrorings that training uses. Each costs one more pass.
        rotation: The largest rotation, in degrees.
        upside_down: Flip vertically too, as suits aerial images.
        batch_size: Images in a step, over all devices.
        size, precision, weights: As for `Backbone`. Thawed blocks are always float32.
        inverse_temperature: As for `ELM`. A fit finds it on the validation images, at the best epoch.
        checkpoints: A folder for the last finished epoch, from which the same fit goes on.
    """

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        return FineTuning(self, key, data).run()
