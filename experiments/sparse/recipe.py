"""The sparse-coding paper's method beside its baselines."""

from dataclasses import dataclass

from scenejax.methods.heads.svm import SVM
from scenejax.methods.sparse.codes import LLC, SparseCodes, Words
from scenejax.methods.sparse.pooled import PCA, Normalize, Pyramid
from scenejax.methods.sparse.sift import SIFT
from scenejax.recipes.sparse import SparseRecipe
from scenejax.stages.compose import Chain, chain
from scenejax.stages.settings import require_known

MAIN = "sparse_plsa"
BASELINES = ("without_topics", "topics_only", "scspm", "scspm_pca", "kspm", "plsa", "sr_plsa", "llc")


@dataclass(frozen=True)
class SparseMethods(SparseRecipe):
    """Baselines share the method's `sift`, and some its `codes`.

    Attributes:
        words: The k-means vocabulary of KSPM, PLSA and SR-PLSA.
        baselines: The methods to compare with.
    """

    words: int = 400
    baselines: tuple[str, ...] = BASELINES

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.baselines:
            require_known(name, list(BASELINES), "baseline")

    def methods(self) -> dict[str, Chain]:
        """The paper's method, then the baselines. Each is an encoder, a pyramid, features and a head."""
        words, topics, levels, linear = Words(self.words), self.topic_features, self.pyramid.levels, SVM()
        maxima, sums = Pyramid(levels, "max"), Pyramid(levels, "sum")
        # The pyramid match kernel: each level counts twice the one above, and the top two count alike.
        matched = Normalize(levels=(1.0, *(2.0**level for level in range(levels - 1))), norm=1)
        every = {
            "without_topics": self.variant(self.codes, self.pyramid, self.head, codes=self.normalize),
            "topics_only": self.variant(self.codes, self.pyramid, self.head, topics=topics),
            "scspm": self.variant(self.codes, maxima, linear, codes=Normalize()),
            "scspm_pca": self.variant(self.codes, maxima, linear, codes=chain(Normalize(), PCA())),
            "kspm": self.variant(words, sums, SVM("intersection"), words=matched),
            "plsa": self.variant(words, Pyramid(1, "sum"), self.head, topics=topics),
            "sr_plsa": self.variant(words, sums, self.head, topics=topics),
            "llc": self.variant(LLC(self.codes.atoms), maxima, linear, codes=Normalize()),
        }
        return {MAIN: self.pipeline(), **{name: every[name] for name in self.baselines}}


def paper_settings() -> SparseMethods:
    """16-pixel SIFT at step 8, and signed codes over 1,024 atoms learned on each split's training images."""
    return SparseMethods(sift=SIFT(), codes=SparseCodes(), normalize=Normalize(power=0.5), photos=None)
