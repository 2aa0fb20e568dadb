"""The sparse-coding paper's method, and its baselines."""

from dataclasses import dataclass, field

from scenejax.stages.base import Stage, require_known
from scenejax.stages.checks import require_positive
from scenejax.stages.codes import LLC, Coder, SparseCodes, Words
from scenejax.stages.compose import Chain, chain, concat, learn_from
from scenejax.stages.pooled import PCA, Normalize, Pyramid, Topics
from scenejax.stages.sift import SIFT
from scenejax.stages.svm import SVM

MAIN = "sparse_plsa"
BASELINES = ("without_topics", "topics_only", "scspm", "scspm_pca", "kspm", "plsa", "sr_plsa", "llc")


@dataclass(frozen=True)
class SparseRecipe:
    """Pooled sparse codes beside their topics, under an SVM. The defaults are our best settings.

    Attributes:
        sift, codes, pyramid, topics, head: The method's stages. Baselines share `sift`, and some `codes`.
        normalize: What is done to the pooled codes.
        topic_weight: The length of the topics' part of the feature; the codes' part has length 1.
        photos: Dictionaries learn from this folder, and so serve every split. With `None`, they learn from
            each split's training images.
        words: The k-means vocabulary of KSPM, PLSA and SR-PLSA.
        baselines: The methods to compare with.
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
    words: int = 400
    baselines: tuple[str, ...] = BASELINES

    def __post_init__(self) -> None:
        require_positive(self, "topic_weight")
        for name in self.baselines:
            require_known(name, list(BASELINES), "baseline")

    def _method(self, coder: Coder, pyramid: Pyramid, head: SVM, **branches: Stage) -> Chain:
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
        return self._method(self.codes, self.pyramid, self.head, **branches)

    def methods(self) -> dict[str, Chain]:
        """The paper's method, then the baselines. Each is an encoder, a pyramid, features and a head."""
        words, topics, levels, linear = Words(self.words), self.topic_features, self.pyramid.levels, SVM()
        maxima, sums = Pyramid(levels, "max"), Pyramid(levels, "sum")
        # The pyramid match kernel: each level counts twice the one above, and the top two count alike.
        matched = Normalize(levels=(1.0, *(2.0**level for level in range(levels - 1))), norm=1)
        every = {
            "without_topics": self._method(self.codes, self.pyramid, self.head, codes=self.normalize),
            "topics_only": self._method(self.codes, self.pyramid, self.head, topics=topics),
            "scspm": self._method(self.codes, maxima, linear, codes=Normalize()),
            "scspm_pca": self._method(self.codes, maxima, linear, codes=chain(Normalize(), PCA())),
            "kspm": self._method(words, sums, SVM("intersection"), words=matched),
            "plsa": self._method(words, Pyramid(1, "sum"), self.head, topics=topics),
            "sr_plsa": self._method(words, sums, self.head, topics=topics),
            "llc": self._method(LLC(self.codes.atoms), maxima, linear, codes=Normalize()),
        }
        return {MAIN: self.pipeline(), **{name: every[name] for name in self.baselines}}


def paper_settings() -> SparseRecipe:
    """16-pixel SIFT at step 8, and signed codes over 1,024 atoms learned on each split's training images."""
    return SparseRecipe(sift=SIFT(), codes=SparseCodes(), normalize=Normalize(power=0.5), photos=None)
