import io
import os
import shutil
import struct
import subprocess
import zipfile
from functools import cache

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from media import png_header
from needs import need
from smearbox.exam.terms import Film
from smearbox.reading.files.finding import TooLargeError, UnreadableError, list_sources
from smearbox.reading.files.frames import Footage
from smearbox.reading.files.pictures import MAX_FILE_BYTES, open_pages, read_header, read_picture
from smearbox.simulation.slide import SimulatedSlide
from smearbox.vision.frame_gates import is_grey

TURNS = Image.Transpose
# What has to be done to an upright picture, so that a viewer which obeys the tag shows it upright again.
STORED_AS = {
    2: TURNS.FLIP_LEFT_RIGHT,
    3: TURNS.ROTATE_180,
    4: TURNS.FLIP_TOP_BOTTOM,
    5: TURNS.TRANSPOSE,
    6: TURNS.ROTATE_90,
    7: TURNS.TRANSVERSE,
    8: TURNS.ROTATE_270,
}


@cache
def clean():
    return SimulatedSlide(Film.THIN).render(0, 0, 200, 300, 0.16)


def image():
    return Image.fromarray(clean()[..., ::-1])


def deep(factor):
    return lambda path: cv2.imwrite(str(path), clean().astype(np.uint16) * factor)


def rgb(factor=None):
    return clean()[..., ::-1].astype(np.uint16) * factor if factor else clean()[..., ::-1]


def planes(order="rgb", factor=None):
    return np.stack([rgb(factor)[..., "rgb".index(colour)] for colour in order])


def tiff(samples, **options):
    return lambda path: tifffile.imwrite(path, samples(), **options)


def ome(order, **channel):
    return tiff(lambda: planes(order), photometric="minisblack", metadata={"axes": "CYX", "Channel": channel})


def imagej(order, **metadata):
    return tiff(lambda: planes(order, 16), imagej=True, metadata={"axes": "CYX"} | metadata)


def shown_in(colour):
    return np.outer([primary == colour for primary in "rgb"], np.arange(256)).astype(np.uint8)


def with_scale_bar():
    samples = rgb(16)
    samples[5, 5:40] = 65535
    return samples


def pyramid(path):
    with tifffile.TiffWriter(path) as writer:
        writer.write(rgb(), tile=(64, 64), subifds=1)
        writer.write(rgb()[::2, ::2], tile=(64, 64), subfiletype=1)


SAVERS = {
    "planar.tif": tiff(lambda: planes(factor=257), photometric="rgb", planarconfig="separate"),
    "planar tiles.tif": tiff(planes, photometric="rgb", planarconfig="separate", tile=(64, 64), compression="lzw"),
    "deflate.tif": tiff(lambda: rgb(16), compression="zlib", predictor=True, byteorder=">"),
    "jpeg tiles.tif": tiff(rgb, compression="jpeg", compressionargs={"level": 95}, tile=(64, 64), bigtiff=True),
    "float.tif": tiff(lambda: rgb().astype(np.float32) / 255, photometric="rgb"),
    "scale bar.tif": tiff(with_scale_bar),
    "pyramid.ome.tif": pyramid,
    "channels.ome.tif": ome("rgb"),
    "named channels.ome.tif": ome("bgr", Name=["Blue", "Green", "Red"]),
    "coloured channels.ome.tif": ome("gbr", Color=[0x00FF00FF, 0x0000FFFF, -16776961]),
    "imagej.tif": imagej("rgb"),
    "imagej tables.tif": imagej("brg", LUTs=[shown_in(colour) for colour in "brg"]),
    "imagej slices.tif": imagej("rgb", axes="ZYX", Labels=["Red", "Green", "Blue"]),
    "alpha.tif": lambda path: image().convert("RGBA").save(path),
    "palette.tif": lambda path: image().quantize().save(path),
    "cmyk.tif": lambda path: image().convert("CMYK").save(path),
    "ycbcr.tif": lambda path: image().convert("YCbCr").save(path),
    "jpeg.tif": lambda path: image().save(path, compression="jpeg", quality=95),
    "baseline.jpg": lambda path: image().save(path, quality=95),
    "progressive.jpeg": lambda path: image().save(path, quality=95, progressive=True),
    "cmyk.jpg": lambda path: image().convert("CMYK").save(path, quality=95),
    "with preview.jpg": lambda path: image().save(path, "MPO", quality=95, save_all=True, append_images=[image()]),
    "plain.png": lambda path: image().save(path),
    "alpha.png": lambda path: image().convert("RGBA").save(path),
    "palette.png": lambda path: image().quantize().save(path, transparency=bytes([255] * 255 + [254])),
    "16-bit.png": deep(257),
    "12-bit.png": deep(16),
    "16-bit.tif": deep(256),
    "12-bit.tiff": deep(16),
    "10-bit.tif": deep(4),
    "lzw.tif": lambda path: image().save(path, compression="tiff_lzw"),
    "thumbnail.tif": lambda path: image().save(path, save_all=True, append_images=[image().reduce(4)]),
    "plain.bmp": lambda path: image().save(path),
    "lossy.webp": lambda path: image().save(path, quality=95),
    "Frottis épais 1.JPG": lambda path: image().save(path, quality=95),
    "really a png.jpg": lambda path: image().save(path, "PNG"),
}


def assert_clean(path):
    picture = read_picture(path)
    assert (picture.shape, picture.dtype) == (clean().shape, np.uint8)
    assert cv2.absdiff(picture, clean()).mean() < 1.5


@pytest.mark.parametrize("name", SAVERS)
def test_a_picture_reads_the_same_however_it_was_saved(tmp_path, name):
    SAVERS[name](tmp_path / name)
    assert_clean(tmp_path / name)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_exif_rotation_is_applied(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    options = {} if suffix == "tif" else {"quality": 95}
    image().transpose(STORED_AS[orientation]).save(tmp_path / f"turned.{suffix}", exif=exif, **options)
    assert_clean(tmp_path / f"turned.{suffix}")


@pytest.mark.parametrize("kept", [0, 0.001, 0.2, 0.45])
@pytest.mark.parametrize("name", SAVERS)
def test_a_cut_file_is_unreadable(tmp_path, name, kept):
    path = tmp_path / name
    SAVERS[name](path)
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(UnreadableError, match=r"empty|damaged"):
        read_picture(path)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(name=st.sampled_from(list(SAVERS)), damage=st.dictionaries(st.integers(-150, 200), st.integers(0, 255)))
def test_a_damaged_header_gives_a_picture_or_a_message(tmp_path_factory, name, damage):
    path = tmp_path_factory.getbasetemp() / name
    SAVERS[name](path)
    content = bytearray(path.read_bytes())
    for place, byte in damage.items():
        content[place] = byte
    path.write_bytes(content)
    try:
        assert read_picture(path).shape[2] == 3
    except UnreadableError as error:
        assert name in str(error)


@pytest.mark.parametrize(("mode", "suffix"), [("L", "jpg"), ("LA", "png"), ("I;16", "tif"), ("1", "bmp")])
def test_grey_scale_is_refused_with_what_to_do(tmp_path, mode, suffix):
    image().convert("L").convert(mode).save(tmp_path / f"grey.{suffix}")
    with pytest.raises(UnreadableError, match=r"grey-scale.*in colour"):
        read_picture(tmp_path / f"grey.{suffix}")


def test_grey_in_a_colour_format_is_noticed_and_a_blank_frame_is_not_called_grey():
    assert is_grey(np.asarray(image().convert("L").convert("RGB")))
    assert not is_grey(clean())
    assert not is_grey(np.zeros_like(clean()))


def test_heic_is_read_and_a_cut_one_is_not(tmp_path):
    need(shutil.which("heif-enc"), "needs heif-enc, from libheif-examples")
    exif, path = Image.Exif(), tmp_path / "IMG_1.HEIC"
    exif[ExifTags.Base.Model] = "Phone 12"
    image().save(tmp_path / "photo.jpg", exif=exif, quality=98)
    subprocess.run(["heif-enc", "-q", "90", "-o", path, tmp_path / "photo.jpg"], check=True, capture_output=True)
    assert_clean(path)
    assert (read_header(path).size, read_header(path).optics) == (image().size, "Phone 12")
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(UnreadableError, match="cut short"):
        read_picture(path)


def test_a_raw_files_preview_is_not_taken_for_the_picture(tmp_path):
    image().save(tmp_path / "photo.DNG", "TIFF")
    with pytest.raises(UnreadableError, match=r"RAW.*Save pictures as JPEG"):
        read_picture(tmp_path / "photo.DNG")


@pytest.mark.parametrize(
    ("name", "options", "um_per_px"),
    [
        ("a.ome.tif", {"metadata": {"PhysicalSizeX": 0.11, "PhysicalSizeY": 0.11}}, 0.11),
        ("a.ome.tif", {"metadata": {"PhysicalSizeX": 110, "PhysicalSizeXUnit": "nm"}}, 0.11),
        ("a.ome.tif", {"metadata": {"PhysicalSizeX": 0.11, "PhysicalSizeXUnit": "\N{MICRO SIGN}m"}}, 0.11),
        ("a.ome.tif", {"metadata": {"PhysicalSizeX": 1.0}}, None),
        ("a.ome.tif", {"metadata": {"PhysicalSizeX": 0.11, "PhysicalSizeY": 0.22}}, None),
        ("a.tif", {"imagej": True, "resolution": (8, 8), "metadata": {"unit": "micron"}}, 0.125),
        ("a.tif", {"imagej": True, "resolution": (8, 8), "metadata": {"unit": "\\u00B5m"}}, 0.125),
        ("a.tif", {"imagej": True, "resolution": (8000, 8000), "metadata": {"unit": "mm"}}, 0.125),
        ("a.tif", {"imagej": True, "resolution": (8, 8), "metadata": {"unit": "pixel"}}, None),
        ("a.tif", {"resolution": (80_000, 80_000), "resolutionunit": "centimeter"}, 0.125),
        ("a.tif", {"resolution": (300, 300)}, None),
    ],
)
def test_a_scale_is_taken_only_from_a_microscope(tmp_path, name, options, um_per_px):
    tifffile.imwrite(tmp_path / name, np.tile(rgb(), (2, 2, 1)), **options)
    assert read_header(tmp_path / name).um_per_px == um_per_px


@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_the_resolution_of_a_picture_that_is_smaller_than_any_cameras_is_not_believed(tmp_path, suffix):
    image().save(tmp_path / f"halved.{suffix}", dpi=(101_600, 101_600))
    assert read_header(tmp_path / f"halved.{suffix}").um_per_px is None


@pytest.mark.parametrize("kind", ["ome", "imagej"])
def test_each_height_of_a_stack_of_channels_is_a_page(tmp_path, kind):
    heights = np.stack([planes(), planes() // 2])
    tifffile.imwrite(tmp_path / "a.tif", heights, photometric="minisblack", metadata={"axes": "ZCYX"}, **{kind: True})
    with open_pages(tmp_path / "a.tif") as pages:
        assert np.array_equal([page.read() for page in pages], [clean(), clean() // 2])


def test_a_stack_that_is_cut_between_two_pages_is_not_taken_for_a_shorter_one(tmp_path):
    image().save(tmp_path / "stack.tif", save_all=True, append_images=[image(), image()])
    with tifffile.TiffFile(tmp_path / "stack.tif") as stack:
        third = stack.pages[2].offset
    os.truncate(tmp_path / "stack.tif", third)
    with pytest.raises(UnreadableError, match="cut short"):
        read_header(tmp_path / "stack.tif")


def test_three_grey_heights_are_not_taken_for_colours(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", planes(), imagej=True, metadata={"axes": "ZYX"})
    with pytest.raises(UnreadableError, match="grey-scale"):
        read_picture(tmp_path / "a.tif")


def test_a_zip_files_members_have_the_same_reader_and_limits(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image().transpose(STORED_AS[6]).save(tmp_path / "turned.jpg", exif=exif, quality=95)
    SAVERS["planar.tif"](tmp_path / "planar.tif")
    with zipfile.ZipFile(tmp_path / "set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "turned.jpg", "turned.jpg")
        archive.write(tmp_path / "planar.tif", "planar.tif")
        archive.writestr("huge.png", png_header(30_000, 30_000))
    with zipfile.ZipFile(tmp_path / "set.zip") as archive:
        assert_clean(zipfile.Path(archive, "planar.tif"))
        assert_clean(zipfile.Path(archive, "turned.jpg"))
        header = read_header(zipfile.Path(archive, "turned.jpg"))
        assert (header.orientation, header.size, header.stored_size) == (6, image().size, image().size[::-1])
        with pytest.raises(TooLargeError):
            read_picture(zipfile.Path(archive, "huge.png"))
        with pytest.raises(UnreadableError, match="gone"):
            read_picture(zipfile.Path(archive, "gone.png"))


def test_a_stack_is_not_read_as_its_first_page(tmp_path):
    image().save(tmp_path / "stack.tif", save_all=True, append_images=[image()])
    with pytest.raises(UnreadableError, match="several pictures"):
        read_picture(tmp_path / "stack.tif")


def test_limits_are_enforced_from_the_header_alone(tmp_path):
    path = tmp_path / "huge.png"
    path.write_bytes(png_header(30_000, 30_000))
    with pytest.raises(TooLargeError, match="250 megapixels"):
        read_picture(path)
    path.write_bytes(png_header(16_320, 12_240))
    with pytest.raises(UnreadableError, match="cut short"):
        read_picture(path)
    os.truncate(path, MAX_FILE_BYTES + 1)
    with pytest.raises(TooLargeError, match=r"1\.5 GB"):
        read_picture(path)


def test_a_folder_lists_its_fields_in_natural_order(tmp_path):
    fields = ["field 1.JPG", "Field 2.png", "field 2b.png", "field 10.jpg", "field 11.HEIC", "sweep.MOV"]
    clutter = ["Thumbs.db", ".DS_Store", "._field 1.JPG", "notes.txt", "labels.json", "field 1.annotated.jpg"]
    for name in fields + clutter:
        (tmp_path / name).touch()
    (tmp_path / "old.jpg").mkdir()
    assert [path.name for path in list_sources(tmp_path)] == fields
    assert list_sources(tmp_path / "Thumbs.db") == []


def test_what_is_not_a_picture_file_is_named(tmp_path):
    with pytest.raises(UnreadableError, match="no pictures"):
        list_sources(tmp_path)
    with pytest.raises(UnreadableError, match="No such file"):
        read_picture(tmp_path / "missing.jpg")
    os.mkfifo(tmp_path / "pipe.jpg")
    with pytest.raises(UnreadableError, match="not a file"):
        read_picture(tmp_path / "pipe.jpg")


ADOBE_RGB = {"whitepoint": [0.3127, 0.329], "primaries": [0.64, 0.33, 0.21, 0.71, 0.15, 0.06], "gamma": 563 / 256}
WIDE = bytes(imagecodecs.cms_profile("rgb", **ADOBE_RGB))


def png_tags():
    tags, places = PngImagePlugin.PngInfo(), ADOBE_RGB["whitepoint"] + ADOBE_RGB["primaries"]
    tags.add(b"cHRM", struct.pack(">8I", *(round(place * 10**5) for place in places)))
    return {"pnginfo": tags}


def camera_tags():
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: 0xFFFF, ExifTags.IFD.Interop: {1: "R03"}}
    return {"exif": exif}


@pytest.mark.parametrize(
    ("suffix", "tags"),
    [
        *((each, {"icc_profile": WIDE}) for each in ("jpg", "png", "tif", "webp")),
        ("png", png_tags()),
        ("jpg", camera_tags()),
    ],
)
def test_a_wide_colour_space_gives_the_colours_that_a_viewer_shows(tmp_path, suffix, tags):
    wide = ImageCms.profileToProfile(image(), ImageCms.createProfile("sRGB"), io.BytesIO(WIDE))
    wide.info.clear()
    assert cv2.absdiff(np.asarray(wide), np.asarray(image())).mean() > 1.5
    wide.save(tmp_path / f"a.{suffix}", **tags, **({} if suffix == "tif" else {"quality": 98}))
    assert_clean(tmp_path / f"a.{suffix}")


def test_a_broken_profile_is_passed_over(tmp_path):
    image().save(tmp_path / "a.png", icc_profile=WIDE[:90])
    assert_clean(tmp_path / "a.png")


def test_tiles_that_were_not_scanned_are_blank(tmp_path):
    tiles = iter([np.ascontiguousarray(rgb()[:128, :128]), None])
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(128, 256, 3), dtype="uint8", tile=(128, 128), compression="zlib")
    assert np.array_equal(read_picture(tmp_path / "a.tif"), np.pad(clean()[:128, :128], ((0, 0), (0, 128), (0, 0))))


@pytest.mark.parametrize(
    ("description", "um_per_px"),
    [
        ("Aperio Image Library v12\n400x900 [0,0 200x300] (64x64) JPEG/RGB Q=70|AppMag = 40|MPP = 0.2498", 0.2498),
        ("Aperio Image Library v12\n400x600 (64x64) JPEG/RGB Q=70|MPP = 0.125", None),
        ("Scanner|mpp=0,25|", 0.25),
        ('<iScan Magnification="40" ScanRes="0.25"/>', 0.25),
        ("<PixelSizeMicrons>0.25</PixelSizeMicrons>", 0.25),
        ('{"microns_per_pixel": 0.25}', 0.25),
    ],
)
def test_a_scanners_description_gives_the_scale_unless_it_is_of_another_size(tmp_path, description, um_per_px):
    tifffile.imwrite(tmp_path / "a.svs", rgb(), tile=(64, 64), description=description, metadata=None)
    assert [read_header(path).um_per_px for path in list_sources(tmp_path)] == [um_per_px]


def test_a_scanners_thumbnail_and_label_are_no_fields_however_large(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.svs") as writer:
        writer.write(rgb(), tile=(64, 64), description="Aperio Image Library|MPP = 0.25", metadata=None)
        writer.write(rgb()[:250], description="Aperio Image Library\n200x300 -> 200x250", metadata=None)
        writer.write(rgb()[:200], description="Aperio Image Library\nlabel 200x200", subfiletype=1, metadata=None)
    assert_clean(tmp_path / "a.svs")


@pytest.mark.parametrize(("taken", "kept"), [((400, 600), True), ((800, 1200), False), ((800, 600), True)])
def test_a_scale_outlasts_cropping_but_not_resizing(tmp_path, taken, kept):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ExifImageWidth: taken[0], ExifTags.Base.ExifImageHeight: taken[1]}
    image().resize((400, 600)).save(tmp_path / "a.png", exif=exif, dpi=(101_600, 101_600))
    assert read_header(tmp_path / "a.png").um_per_px == (0.25 if kept else None)


def test_a_large_picture_is_streamed_and_turned_like_a_small_one(tmp_path):
    stored, exif = np.random.default_rng(0).integers(0, 256, (4001, 4201, 3), np.uint8), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(stored).save(tmp_path / "a.png", exif=exif, compress_level=0)
    assert np.array_equal(read_picture(tmp_path / "a.png"), np.rot90(stored, -1)[..., ::-1])
    os.truncate(tmp_path / "a.png", 40 * 10**6)
    with pytest.raises(UnreadableError, match="cut short"):
        read_picture(tmp_path / "a.png")


def test_a_format_that_needs_too_much_memory_is_refused(tmp_path):
    for name in ("baseline.jpg", "progressive.jpeg"):
        SAVERS[name](tmp_path / name)
    plain, progressive = Footage([tmp_path], most_bytes=5 * 200 * 300).frames()
    assert plain.picture is not None and isinstance(progressive.error, TooLargeError)


def test_a_folder_of_pictures_inside_a_slides_is_named(tmp_path):
    for name in ("1.jpg", "DCIM/101CANON/2.jpg", "notes/a.txt", "marked/1.annotated.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert Footage([tmp_path]).unread_folders == [tmp_path / "DCIM"]
    with pytest.raises(UnreadableError, match=r"such as .*101CANON"):
        list_sources(tmp_path / "DCIM")
