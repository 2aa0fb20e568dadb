import io
import threading
import tracemalloc

import av
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import rasterio
import tifffile
from PIL import Image, ImageCms
from rasterio.enums import ColorInterp
from skimage import data as photos

import scenejax as sj
from scenejax.data.images import decoding, memory_budget, rasters
from scenejax.data.images.decoding import read_header, read_image

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

PHOTO = np.ascontiguousarray(photos.astronaut()[:64, 180:276])
GREY = np.ascontiguousarray(PHOTO[..., 1])
NARROW = 400 + PHOTO.astype(np.uint16) // 2


def error(file, expected, **options):
    return np.abs(np.asarray(read_image(file, **options), int) - np.asarray(expected)).mean()


def write_raster(file, values, **settings):
    height, width, count = values.shape
    with rasterio.open(file, "w", "GTiff", width, height, count, dtype=values.dtype) as raster:
        raster.write(np.moveaxis(values, -1, 0))
        for name, value in settings.items():
            setattr(raster, name, value)
    return file


@pytest.mark.parametrize("factor", [np.uint8(1), np.uint16(257), np.float32(1 / 255)])
def test_a_fourth_band_is_alpha_only_if_the_file_says_so(factor, tmp_path):
    bands = np.dstack([PHOTO, GREY // 2]) * factor
    tifffile.imwrite(tmp_path / "infrared.tif", bands, photometric="rgb", extrasamples=[0])
    tifffile.imwrite(tmp_path / "alpha.tif", bands, photometric="rgb", extrasamples=[2])
    assert error(tmp_path / "infrared.tif", PHOTO) == error(bands, PHOTO) == 0
    assert error(tmp_path / "alpha.tif", 255 - (255 - PHOTO) * (GREY // 2 / 255)[..., None]) < 0.5
    assert error(tmp_path / "alpha.tif", PHOTO, bands=(1, 2, 3)) == 0


@pytest.mark.parametrize(
    ("fill", "nodata"), [(-9999, -9999), (77, 77), (-9999, None), (0, None), (-3e38, None)]
)
def test_a_border_with_no_data_does_not_set_the_contrast(fill, nodata, tmp_path):
    kelvin = 290 + GREY / np.float32(25)
    bordered = np.pad(kelvin, ((0, 0), (60, 0)), constant_values=fill)
    shown = np.asarray(read_image(write_raster(tmp_path / "a.tif", bordered[..., None], nodata=nodata)))
    assert error(kelvin, shown[:, 60:]) < 1


def test_bands_come_from_the_file_or_are_asked_for(tmp_path):
    six = np.dstack([GREY // 3, PHOTO[..., ::-1], GREY // 2, GREY // 4]) * np.uint16(257)
    meanings = [ColorInterp[name] for name in ("gray", "blue", "green", "red", "undefined", "undefined")]
    names = ("Coastal", "Blue", "Green", "Red", "NIR", "SWIR")
    assert error(write_raster(tmp_path / "a.tif", six, colorinterp=meanings), PHOTO) == 0
    assert error(write_raster(tmp_path / "b.tif", six, descriptions=names), PHOTO) == 0
    for source in (write_raster(tmp_path / "c.tif", six), six, np.moveaxis(six, -1, 0)):
        assert read_header(source) == (96, 64, False)
        assert error(source, PHOTO, bands=(4, 3, 2)) == error(source, GREY, bands=(3,)) == 0
        with pytest.raises(sj.InputError, match=r"has 6 bands.*--bands"):
            read_image(source)
        with pytest.raises(sj.InputError, match="band 7 is needed"):
            read_image(source, bands=(7,))


@pytest.mark.parametrize("factor", [np.uint8(1), np.uint16(257), np.float32(1 / 255)])
def test_white_is_zero(factor, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", (255 - GREY) * factor, photometric="miniswhite")
    assert error(tmp_path / "a.tif", GREY) == 0


@pytest.mark.parametrize("name", ["a.tif", "a #1!?.tif", "b\udcff.tif"])
def test_a_webp_compressed_tiff_is_read_under_any_name(name, tmp_path):
    with (tmp_path / name).open("wb") as file:
        tifffile.imwrite(file, PHOTO, compression="webp", compressionargs={"lossless": True})
    assert error(tmp_path / name, PHOTO) == 0


def test_a_tiff_is_read_from_itself_alone(tmp_path):
    file = write_raster(tmp_path / "a.tif", GREY[..., None] * np.uint16(257))
    band = f"<PAMRasterBand band='1'><NoDataValue>{257 * int(GREY.max())}</NoDataValue></PAMRasterBand>"
    (tmp_path / "a.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    assert error(file, GREY) == 0
    source = f"<SimpleSource><SourceFilename>{file}</SourceFilename></SimpleSource>"
    (tmp_path / "b.tif").write_text(
        f'<VRTDataset rasterXSize="96" rasterYSize="64"><VRTRasterBand>{source}</VRTRasterBand></VRTDataset>'
    )
    with pytest.raises(sj.InputError, match="not an image"):
        read_image(tmp_path / "b.tif")


def write_heic(values):
    stream = io.BytesIO()
    pillow_heif.from_bytes("RGB;16", (96, 64), values.tobytes()).save(stream, quality=-1, chroma=444)
    return stream.getvalue()


def write_exr(values):
    encoder = av.CodecContext.create("exr", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 96, 64, "gbrpf32le", 1
    return bytes(encoder.encode(av.VideoFrame.from_ndarray(values.astype(np.float32), "gbrpf32le"))[0])


WRITERS = {
    "png": imagecodecs.png_encode,
    "jp2": lambda values: imagecodecs.jpeg2k_encode(values, codecformat="jp2"),
    "jxl": lambda values: imagecodecs.jpegxl_encode(values, lossless=True, effort=1),
    "ppm": lambda values: b"P6 96 64 65535\n" + values.astype(">u2").tobytes(),
    "pnm": lambda values: b"P3 96 64 65535\n" + " ".join(map(str, values.ravel())).encode(),
    "exr": write_exr,
    "avif": lambda values: imagecodecs.avif_encode(values, 100, bitspersample=12, speed=10),
    "heic": lambda values: write_heic(values << 6),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_narrow_range_keeps_its_contrast_in_every_deep_format(suffix, tmp_path):
    (file := tmp_path / f"a.{suffix}").write_bytes(WRITERS[suffix](NARROW))
    assert read_header(file)[:2] == (96, 64)
    assert error(file, read_image(NARROW)) < 2
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(sj.InputError, match=f"a.{suffix}: ."):
        read_image(file)


@pytest.mark.parametrize(("height", "width"), [(64, 96), (64, 64), (31, 700), (9, 12)])
@pytest.mark.parametrize("boxed", [False, True])
def test_jpeg_xl_gives_its_size_and_picture(height, width, boxed, tmp_path):
    pixels = np.resize(PHOTO, (height, width, 3))
    encoded = imagecodecs.jpegxl_encode(pixels, lossless=True, effort=1, usecontainer=boxed)
    (tmp_path / "a.jxl").write_bytes(encoded)
    assert read_header(tmp_path / "a.jxl")[:2] == (width, height)
    assert error(tmp_path / "a.jxl", pixels) == 0


def profile_with_red_and_blue_swapped():
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = ord("b"), ord("r")
    return bytes(profile)


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_a_colour_profile_is_applied_unless_it_is_srgb_or_damaged(suffix, tmp_path):
    file, srgb = tmp_path / f"a.{suffix}", ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for profile, stored in [
        (profile_with_red_and_blue_swapped(), PHOTO[..., ::-1]),
        (srgb, PHOTO),
        (b"?", PHOTO),
    ]:
        Image.fromarray(stored).save(file, icc_profile=profile, lossless=True)
        assert error(file, PHOTO) <= (0 if stored is PHOTO else 0.5)


@pytest.mark.parametrize("size", [(1001, 777), (50, 3001), (96, 64)])
def test_strips_give_exactly_what_pillow_gives_for_the_whole_image(size, monkeypatch):
    monkeypatch.setattr(decoding, "_PIXELS_AT_ONCE", 5000)
    image = Image.fromarray(np.dstack([PHOTO, GREY])).resize(size)
    whole = Image.alpha_composite(Image.new("RGBA", size, "white"), image).convert("RGB")
    expected = whole.resize((16, 16), Image.Resampling.BICUBIC, reducing_gap=3)
    np.testing.assert_array_equal(sj.data.Preparation(16, 3)(image), expected)


def test_a_large_deep_tiff_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(rasters, "_MOST_DEEP_PIXELS", 10_000)
    monkeypatch.setattr(rasters, "_PIXELS_AT_ONCE", 50_000)
    values = np.asarray(Image.fromarray(GREY).resize((1500, 1500))) / 255
    prepare, file = sj.data.Preparation(16, 1), write_raster(tmp_path / "a.tif", values[..., None])
    tracemalloc.start()
    pixels, peak = prepare(file), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 4
    assert np.abs(pixels.astype(int) - prepare(values)).mean() < 4


def test_images_that_exceed_the_budget_together_are_decoded_in_turn(monkeypatch):
    monkeypatch.setattr(memory_budget, "BUDGET", 100_000)
    done = threading.Event()
    with memory_budget.reserved(90_000):
        threading.Thread(target=lambda: (read_image(PHOTO), done.set())).start()
        assert not done.wait(0.2)
    assert done.wait(60)


def test_a_tiffs_gain_offset_and_mask_are_obeyed(tmp_path):
    counts = 4 * GREY.astype(np.uint16) + 1000
    counts[:, :30] = 12_345
    file = write_raster(tmp_path / "a.tif", counts[..., None], scales=[1 / 1020], offsets=[-1000 / 1020])
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open(file, "r+") as raster:
        raster.write_mask(counts != 12_345)
    np.testing.assert_array_equal(np.asarray(read_image(file))[:, 30:], GREY[:, 30:])


def test_an_hdr_photo_is_shown_by_its_curve(tmp_path):
    # In PQ, 10 bits of 520 are 100 cd/m², which is 49% of paper white and so level 186 of sRGB.
    signal = np.full((16, 16, 3), 520, np.uint16)
    encoded = imagecodecs.avif_encode(signal, 100, bitspersample=10, speed=10, primaries=9, transfer=16)
    (tmp_path / "a.avif").write_bytes(encoded)
    assert error(tmp_path / "a.avif", 186) <= 1
