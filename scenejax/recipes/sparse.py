"""The sparse-coding paper's method."""

from dataclasses import dataclass, field

from scenejax.methods.heads.svm import SVM
from scenejax.methods.sparse.codes import Coder, SparseCodes
from scenejax.methods.sparse.pooled import Normalize, Pyramid, Topics
from scenejax.methods.sparse.sift import SIFT
from scenejax.stages.base import Stage
from scenejax.stages.compose import Chain, chain, concat, learn_from
from scenejax.stages.settings import require_positive


@dataclass(frozen=True)
class SparseRecipe:
    """Pooled sparse codes beside their topics, under an SVM. The defaults are our best settings.

    Attributes:
        sift, codes, pyramid, topics, head: The method's stages.
        normalize: What is done to the pooled codes.
        topic_weight: The length of the topics' part of the feature; the codes' part has length 1.
        photos: Dictionaries learn from this folder, and so serve every split. With `None`, they learn from
            each split's training images.
    """

    sift: SIFT = field(default_factory=lambda: SIFT(sizes=(12, 24), step=10, root=True, mirror=True))
    codes: SparseCodes = field(default_factory=lambda: SparseCodes(penalty=0.2, nonnegative=True))
    pyramid: Pyramid = field(default_factory=lambda: Pyramid(pooling="sum"))
    normalize: Normalize = field(
        default_factory=lambda: Normalize(power=0.5, equalize=True, levels=(1, 1, 0.7))
    )
    topics: Topics = field(default_factory=Topics)
    topic_weight: float = 0.5
    head: SVM = field(default_factory=lambda: SVM("rbf"))
    photos: str | None = "sample_photos"

    def __post_init__(self) -> None:
        require_positive(self, "topic_weight")

    def variant(self, coder: Coder, pyramid: Pyramid, head: SVM, **branches: Stage) -> Chain:
        """A pipeline on the same SIFT, with other stages behind it."""
        stages = {"sift": self.sift, "codes": coder}
        encoder = learn_from(self.photos, **stages) if self.photos else chain(**stages)
        return chain(encoder=encoder, pyramid=pyramid, features=concat(**branches), head=head)

    @property
    def topic_features(self) -> Chain:
        """Every cell's shares sum to 1, so each level is weighted down to the same length in all."""
        levels = tuple(0.5**level for level in range(5))
        return chain(plsa=self.topics, normalize=Normalize(0.5, levels=levels, weight=self.topic_weight))

    def pipeline(self) -> Chain:
        """The paper's method."""
        branches = {"codes": self.normalize, "topics": self.topic_features}
        return self.variant(self.codes, self.pyramid, self.head, **branches)
