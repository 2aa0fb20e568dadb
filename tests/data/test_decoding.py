import numpy as np
import pytest
from PIL import Image
from skimage import data as photos

import scenejax as sj
from scenejax.data import decoding

PREPARE = sj.data.Preparation(32, 3)
PHOTO = photos.astronaut()[:64, 180:276]
STORED_AS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
STORED_AS |= {6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}


@pytest.mark.parametrize("orientation", STORED_AS)
def test_rotated_photos_come_upright(orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PHOTO).transpose(Image.Transpose[STORED_AS[orientation]]).save(
        tmp_path / "a.png", exif=exif
    )
    np.testing.assert_array_equal(PREPARE(tmp_path / "a.png"), PREPARE(PHOTO))


def test_colours_under_transparent_pixels_have_no_effect():
    red, blue = (Image.new("RGBA", (9, 9), colour) for colour in ((255, 0, 0, 0), (0, 0, 255, 0)))
    np.testing.assert_array_equal(PREPARE(red), PREPARE(blue))


@pytest.mark.parametrize(("dtype", "dead"), [(np.uint16, 65535), (np.float32, np.nan)])
def test_a_thermal_frame_keeps_its_contrast(dtype, dead, tmp_path):
    frame = np.tile(np.linspace(7000, 7400, 32), (32, 1)).astype(dtype)
    frame[3, 3] = dead
    Image.fromarray(frame).save(tmp_path / "frame.tif")
    np.testing.assert_allclose(PREPARE(tmp_path / "frame.tif")[20, :, 0], np.linspace(0, 255, 32), atol=1)


@pytest.mark.parametrize("array", [PHOTO / 255, PHOTO.astype(np.float32), PHOTO.astype(int)])
def test_arrays_in_any_usual_range_give_the_same_pixels(array):
    np.testing.assert_array_equal(PREPARE(array), PREPARE(PHOTO))


def test_an_image_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MOST_PIXELS", 1000)
    Image.fromarray(PHOTO).save(tmp_path / "large.png")
    with pytest.raises(sj.InputError, match=r"large\.png.*megapixels"):
        PREPARE(tmp_path / "large.png")
