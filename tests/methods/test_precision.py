"""GPUs and TPUs round the inputs of products unless told not to. Only a network's layers may let them."""

import re
from functools import partial

import jax
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params

import scenejax as sj
from experiments.restoration.photo_scores import _psnr_and_ssim
from scenejax.methods.few_labels import solving
from scenejax.methods.heads import hinge as svm
from scenejax.methods.heads import ridge
from scenejax.methods.sparse import dictionary, plsa
from scenejax.ops import augment, conv, kernels, resample
from scenejax.stages.registry import _CLASSES

KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.random((4, 32, 32, 3), np.float32)
# More rows and atoms than the solvers take at once, so that every pass and each platform's form is traced.
ROWS, ATOMS = RANDOM.random((300, 32), np.float32), RANDOM.random((64, 32), np.float32)
TARGETS, RIDGES = RANDOM.random((300, 3), np.float32), np.float32([0.1, 1, 10])
WHOLE = np.arange(300)
# Flax names each product after its layer. The last is the DCNN's softmax layer.
LAYER = re.compile(r"(DCNNNet|SRCNNNet)\)*/(conv\d|extract|map|output|nqc,qck->nk)")


@pytest.fixture(autouse=True)
def precision_as_users_have_it():
    """The other tests ask for the highest precision everywhere, which would hide every fault here."""
    with jax.default_matmul_precision(None):
        yield


def products(jaxpr, scope=""):
    """The scope of each product and convolution, in every loop and branch, and whether it is exact."""
    for equation in jaxpr.eqns:
        name = f"{scope}/{equation.source_info.name_stack}".rstrip("/")
        if equation.primitive.name in ("dot_general", "conv_general_dilated"):
            yield name, equation.params["precision"] == (jax.lax.Precision.HIGHEST,) * 2
        for inner in jaxprs_in_params(equation.params):
            yield from products(inner, name)


def rounded(function, *arguments):
    found = products(jax.make_jaxpr(function)(*arguments).jaxpr)
    return [name for name, exact in found if not exact and not LAYER.search(name)]


def test_a_rounded_product_is_found_in_a_loop_in_another_platforms_branch():
    def hidden(x):
        return jax.lax.platform_dependent(x, cpu=lambda x: x, tpu=partial(jax.lax.map, lambda y: y @ y))

    assert len(rounded(jax.jit(hidden), np.ones((2, 3, 3)))) == 1
    assert len(rounded(jax.numpy.convolve, ROWS[0], RIDGES)) == 1


def learn_atoms(key, x):
    return dictionary.learn_dictionary(key, x, sj.SparseCodes().encode, 64, 2, 32)


OPS = {
    **{name: (partial(f, strength=0.5), KEY, IMAGES[0]) for name, f in sj.ops.DEGRADATIONS.items()},
    "resize": (partial(sj.ops.resize, height=20, width=50), IMAGES),
    "gaussian_blur": (partial(resample.gaussian_blur, sigma=2), IMAGES[0]),
    "random_view": (partial(augment.random_view, zoom=0.5), KEY, IMAGES),
    "flip_and_rotate": (augment.flip_and_rotate, IMAGES[0], np.array([True, False]), 10.0),
    "grid_pool": (partial(conv.grid_pool, cells=2), IMAGES),
    "psnr_and_ssim": (_psnr_and_ssim, IMAGES, IMAGES),
    "sparse_code": (partial(sj.ops.sparse_code, penalty=0.1), ROWS, ATOMS),
    "dictionary": (learn_atoms, KEY, ROWS),
    "topics": (partial(plsa.learn_topics, count=4, iterations=3), KEY, ROWS),
    "kernel_root": (kernels.kernel_root, ATOMS[:32]),
    "moments": (ridge.moments, ROWS, TARGETS),
    "decorrelate": (svm.decorrelate, ROWS),
    "learn_labels": (
        solving.learn_labels,
        ROWS,
        TARGETS,
        solving.Labels(WHOLE, TARGETS, WHOLE),
        np.float32(1),
    ),
    "learn_pool": (
        partial(solving.learn_pool, penalty=1.0, gain=1.0, balance=1.0, rounds=2),
        ROWS,
        TARGETS,
        TARGETS,
        WHOLE > 0,
    ),
    "squared_hinge": (svm.squared_hinge, ROWS, TARGETS, RIDGES),
}


@pytest.mark.parametrize("name", OPS)
def test_an_op_rounds_no_product(name):
    assert rounded(*OPS[name]) == []


def ones(**shapes):
    return {name: np.ones(shape, np.float32) for name, shape in shapes.items()}


PATCHES = ones(basis=(100, 32), atoms=(64, 32), details=(64, 36), regressors=(64, 32, 36))
SOLVERS = ("working_set", "fista", "ista", "omp")
CODERS = (sj.Words(), sj.LLC(), *(sj.SparseCodes(solver=solver) for solver in SOLVERS))
FILTERS = (sj.Identity(), sj.Shrink(16), sj.Bicubic(2), sj.Bilateral(1), sj.CLAHE(), sj.Dehaze())
STAGES = [
    *((stage, {}, IMAGES) for stage in (*FILTERS, sj.SIFT(mirror=True), sj.SIFT(keypoints=True))),
    *((restorer(scale=2), PATCHES, IMAGES) for restorer in (sj.SC, sj.ANR, sj.APlus)),
    *((coder, {"dictionary": ATOMS}, ROWS) for coder in CODERS),
    (sj.Pyramid(), {}, IMAGES),
    (
        sj.FisherVectors(),
        ones(centre=5, projection=(5, 4), weights=2, means=(2, 4), variances=(2, 4)),
        IMAGES,
    ),
    (sj.Vote(), ones(shares=2), ROWS),
    (sj.Topics(), {"topics": ATOMS}, ROWS),
    (sj.Normalize(each_cell=True), {}, ROWS),
    (sj.PCA(), ones(mean=32, components=(32, 5)), ROWS),
]
HEADS = [sj.ELM(hidden=8), sj.ELM(kernel="rbf"), sj.SVM(c=1), sj.SVM("intersection", c=1), sj.FewLabelELM()]
NETWORKS = [sj.DCNN(depth=2, width=4, size=16, optimizer="adam"), sj.SRCNN(count1=4, count2=4)]


def test_no_stage_is_left_out():
    made_of_networks_or_other_stages = {sj.Backbone, sj.Fusion, sj.SearchedSRCNN, sj.JointSRCNN}
    tested = {type(stage) for stage in [*(case[0] for case in STAGES), *HEADS, *NETWORKS]}
    own = {
        stage
        for name, stage in _CLASSES.items()
        if re.match(r"scenejax\.(?!.*\.compose$)", stage.__module__) and name != "mean_brightness"
    }
    assert own - tested == made_of_networks_or_other_stages


@pytest.mark.parametrize(("stage", "state", "x"), STAGES, ids=[case[0].brief for case in STAGES])
def test_a_stage_rounds_no_product(stage, state, x):
    assert rounded(stage.apply, state, x) == []


@pytest.mark.parametrize("head", HEADS, ids=lambda head: head.brief)
def test_a_head_rounds_no_product(head):
    rows = np.arange(len(ATOMS))
    state, _ = head.fit(KEY, sj.Data(ATOMS, rows % 2, ("a", "b"), rows, rows))
    assert rounded(head.apply, state, ATOMS) == []


@pytest.mark.parametrize("stage", NETWORKS, ids=["dcnn", "srcnn"])
def test_a_network_rounds_products_in_its_layers_alone(stage):
    data = sj.data.from_arrays(np.uint8(255 * IMAGES), list("abab"))
    state = stage.init(KEY, data, stage.static())
    assert rounded(stage.apply, state.variables, IMAGES) == []
    assert rounded(partial(stage.advance, steps=1), state, stage.examples(data)) == []
