import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage import data as photos

import scenejax as sj
from scenejax.data.images import opening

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


@pytest.mark.parametrize("tag", [(282, 2, 3, b"72"), (296, 2, 2, b"2"), (296, 4, 1, b"\1\1\1\1")])
def test_a_rotated_photo_with_a_tag_of_the_wrong_type_comes_upright(tag, tmp_path):
    entries = b"".join(struct.pack("<HHI4s", *entry) for entry in [(274, 3, 1, b"\6"), tag])
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    Image.fromarray(np.rot90(PHOTO)).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert np.abs(PREPARE(tmp_path / "a.jpg").astype(int) - PREPARE(PHOTO)).mean() < 2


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
    monkeypatch.setattr(opening, "MOST_PIXELS", 1000)
    Image.fromarray(PHOTO).save(tmp_path / "large.png")
    with pytest.raises(sj.InputError, match=r"large\.png.*megapixels"):
        PREPARE(tmp_path / "large.png")


def distance(first, second):
    return np.abs(PREPARE(first).astype(int) - PREPARE(second)).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "tif", "webp", "gif", "avif", "heic"])
def test_every_format_gives_the_picture(suffix, tmp_path):
    Image.fromarray(PHOTO).save(tmp_path / f"a.{suffix}", quality=95)
    assert distance(tmp_path / f"a.{suffix}", PHOTO) < 2.5


@pytest.mark.parametrize("suffix", ["jpg", "tif", "webp", "avif", "heic"])
def test_every_format_obeys_its_orientation(suffix, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PHOTO)).save(tmp_path / f"a.{suffix}", quality=95, exif=exif.tobytes())
    assert distance(tmp_path / f"a.{suffix}", PHOTO) < 2.5


@pytest.mark.parametrize("mode", ["L", "P", "CMYK", "1", "RGBA", "LA"])
def test_every_mode_gives_the_picture(mode, tmp_path):
    (image := Image.fromarray(PHOTO).convert(mode)).save(tmp_path / "a.tif")
    assert distance(tmp_path / "a.tif", np.asarray(image.convert("RGB"))) == 0


def test_a_large_jpeg_gives_the_same_picture_as_its_pixels(tmp_path):
    Image.fromarray(photos.astronaut()).resize((2000, 1500)).save(tmp_path / "a.jpg")
    assert distance(tmp_path / "a.jpg", np.asarray(Image.open(tmp_path / "a.jpg"))) < 2


@pytest.mark.parametrize("scale", [np.uint16(257), np.float32(1 / 255), np.float32(1), np.float64(1 / 255)])
@pytest.mark.parametrize("photo", [PHOTO, PHOTO[..., 1], PHOTO // 8])
def test_an_ordinary_picture_in_more_bits_is_unchanged(scale, photo, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", photo * scale, photometric="rgb" if photo.ndim == 3 else None)
    assert distance(tmp_path / "a.tif", photo) == distance(photo * scale, photo) == 0


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_narrow_range_survives_many_dead_pixels_in_files_and_arrays(name, channels, tmp_path):
    frame = np.tile(np.linspace(7000, 7400, 96), (96, 1)).astype(np.uint16)
    frame[np.random.default_rng(0).random(frame.shape) < 0.02] = 65535
    frame[40] = 0
    frame = np.repeat(frame[..., None], channels, 2).squeeze()
    imagecodecs.imwrite(tmp_path / name, frame)
    assert distance(tmp_path / name, frame) == 0
    np.testing.assert_allclose(np.median(PREPARE(frame)[..., 0], 0), np.linspace(0, 255, 32), atol=6)


@pytest.mark.parametrize("size", [(1, 1), (9000, 40), (8000, 6250)])
def test_extreme_sizes_are_read(size, tmp_path):
    Image.new("L", size, 77).save(tmp_path / "a.jpg")
    assert (PREPARE(tmp_path / "a.jpg") == 77).all()


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "tif", "webp", "gif", "avif", "heic"])
def test_a_truncated_file_is_never_half_decoded(suffix, tmp_path):
    Image.fromarray(photos.astronaut()).save(file := tmp_path / f"a.{suffix}")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    with pytest.raises(sj.InputError, match=f"a.{suffix}: ."):
        PREPARE(file)


def test_a_bomb_is_refused_from_its_header(tmp_path):
    Image.new("1", (8, 8)).save(file := tmp_path / "a.bmp")
    content = bytearray(file.read_bytes())
    content[18:26] = (60_000).to_bytes(4, "little") * 2
    file.write_bytes(content)
    with pytest.raises(sj.InputError, match="150 megapixels"):
        PREPARE(file)
