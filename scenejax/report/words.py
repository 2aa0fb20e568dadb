"""A model's stages as sentences, for a reader who does not know the library."""

from scenejax.methods.dcnn.stage import DCNN
from scenejax.methods.few_labels.stage import FewLabelELM
from scenejax.methods.heads.elm import ELM
from scenejax.methods.heads.svm import SVM
from scenejax.methods.pretrained.backbone import Backbone
from scenejax.methods.pretrained.fusion.stage import Fusion
from scenejax.methods.restore.srcnn import SRCNN
from scenejax.methods.sparse.codes import SparseCodes
from scenejax.methods.sparse.sift import SIFT
from scenejax.model.fitted import Model
from scenejax.stages.base import Stage
from scenejax.stages.compose import Composite
from scenejax.stages.simple import Identity

_PLAIN = {
    "Shrink": "The image is made smaller.",
    "Pyramid": "The patches are summed up over the whole image, and over smaller parts of it.",
    "FisherVectors": "The patches are summed up by how they differ from usual ones (Fisher vectors).",
    "Topics": "Each part is also described as a mixture of topics (PLSA).",
    "Normalize": "",
    "Vote": "The scores of the classifiers are averaged.",
}


def model_in_words(model: Model) -> list[str]:
    size, _, channels = model.preparation.shape
    kind = "grey" if channels == 1 else "colour"
    bands = (
        f", from the bands {', '.join(map(str, model.preparation.bands))}" if model.preparation.bands else ""
    )
    first = f"Each image is stretched to {size} × {size} pixels, in {kind}{bands}."
    return [*dict.fromkeys([first, *filter(None, _sentences(model.pipeline))])]


def _sentences(stage: Stage) -> list[str]:
    if isinstance(stage, Composite):
        return [sentence for _, part in stage.parts for sentence in _sentences(part)]
    return [_sentence(stage)]


def _sentence(stage: Stage) -> str:
    match stage:
        case Identity():
            return ""
        case Backbone():
            mirrored = " It looks at the mirror image too." * stage.flips
            return (
                f"The pretrained network {stage.name} describes it by a list of numbers, its features. That "
                f"network was not changed by your images.{mirrored}"
            )
        case Fusion():
            thawed = " Their last blocks were trained too." * bool(stage.thaw)
            return (
                f"The pretrained networks {' and '.join(stage.backbones)} describe it, and a layer that was "
                f"trained on your labels picks the class.{thawed}"
            )
        case SRCNN():
            return "A small network (SRCNN) sharpens it."
        case DCNN():
            return (
                f"A convolutional network of {stage.depth} blocks, trained from scratch on your labels, "
                "describes it by a list of numbers, its features."
            )
        case SIFT():
            return f"Small patches, {stage.step} pixels apart, are described by their edges (SIFT)."
        case SparseCodes():
            return f"Each patch is written as a mixture of a few out of {stage.atoms} learned patterns."
        case FewLabelELM():
            names = ", and with the names of the classes" * stage.names
            return (
                f"A classifier (a kernel ELM) compares the features with those of your images{names}, and "
                "picks the class."
            )
        case ELM() | SVM():
            kind = "an extreme learning machine" if isinstance(stage, ELM) else "a support vector machine"
            return f"A classifier that was fitted to your labels ({kind}) picks the class from the features."
    return _PLAIN.get(name := type(stage).__name__, f"It passes through the step {name}.")
