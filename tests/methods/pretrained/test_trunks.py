import json
import os
from pathlib import Path

import jax
import numpy as np
import pytest

from scenejax.methods.pretrained import text
from scenejax.methods.pretrained.trunks.catalog import SIGLIP, TRUNKS
from scenejax.methods.pretrained.trunks.conversion import weight_shapes
from scenejax.methods.pretrained.trunks.winograd import kernel_of, transform_kernel, winograd_conv
from scenejax.ops.conv import conv
from tests.methods.pretrained.make_reference import TEXTS, our_features, some_of

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())
LARGE = ("vgg16", "vit_b16", "dinov2_base")


def relative_error(features, name):
    return np.linalg.norm(some_of(features) - REFERENCE[name]) / np.linalg.norm(REFERENCE[name])


@pytest.mark.parametrize("name", TRUNKS)
def test_float32_features_match_the_reference(name, hub_weights):
    if name in LARGE and not os.environ.get("SCENEJAX_TEST_LARGE"):
        pytest.skip("its weights are over 300 MB; set SCENEJAX_TEST_LARGE=1 to download them")
    hub_weights(name)
    assert relative_error(our_features(name), name) < 1e-4


@pytest.mark.parametrize("name", ["resnet18", "dinov2_small"])
def test_bfloat16_features_are_close(name, hub_weights):
    hub_weights(name)
    assert 1e-4 < relative_error(our_features(name, "bfloat16"), name) < 3e-2


def test_texts_match_the_reference_and_then_need_no_tower(hub_weights, monkeypatch):
    hub_weights(SIGLIP)
    assert relative_error(text.embed_texts(TEXTS), "texts") < 1e-4
    monkeypatch.setattr(text, "_tower", None)
    assert relative_error(text.embed_texts([words.upper() for words in TEXTS]), "texts") < 1e-4


def test_vgg_has_its_published_size():
    assert sum(leaf.size for leaf in jax.tree.leaves(weight_shapes(TRUNKS["vgg16"], 224))) == 14_714_688


@pytest.mark.parametrize("shape", [(1, 1), (7, 4), (6, 9)])
def test_winograd_equals_direct_convolution(shape):
    random = np.random.default_rng(0)
    x, kernel = random.standard_normal((2, *shape, 5), "f"), random.standard_normal((3, 3, 5, 4), "f")
    np.testing.assert_allclose(winograd_conv(x, transform_kernel(kernel)), conv(x, kernel, 1), atol=1e-4)
    np.testing.assert_allclose(kernel_of(transform_kernel(kernel)), kernel, atol=1e-5)
