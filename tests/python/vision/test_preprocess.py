"""Pixel formats, resizing, cropping and normalisation, held to OpenCV and Pillow."""

import cv2
import numpy as np
import PIL.Image
import pytest

import skiff
from skiff.vision import Image, preprocess

# (width, height) before and after.
RESIZES = [
    ((640, 480), (160, 120)),
    ((640, 480), (320, 240)),
    ((33, 17), (8, 8)),
    ((500, 375), (341, 256)),
    ((86, 86), (256, 256)),
    ((50, 200), (120, 70)),
    ((64, 48), (64, 20)),
    ((1, 1), (5, 7)),
    ((2, 3), (9, 1)),
    ((10000, 20), (224, 224)),
]
OPENCV = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "cubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
}


def noise(width, height, channels=3, low=0, high=256):
    """With gaps between the rows, as a camera's buffers have."""
    rows = np.random.default_rng(width).integers(low, high, (height, width + 5, channels), np.uint8)
    return rows[:, :width]


def levels(picture, **settings):
    return preprocess(picture, scale=1, **settings)[0].transpose(1, 2, 0)


def largest_difference(found, expected):
    assert found.shape == expected.shape
    return np.abs(found.astype(float) - expected).max()


@pytest.mark.parametrize("interpolation", OPENCV)
@pytest.mark.parametrize(("before", "after"), RESIZES)
def test_resize_is_within_a_level_of_opencv(before, after, interpolation):
    pixels = noise(*before)
    expected = cv2.resize(pixels, after, interpolation=OPENCV[interpolation])
    found = levels(pixels, size=after, interpolation=interpolation)
    assert largest_difference(found, expected) <= (0 if interpolation == "nearest" else 1)


@pytest.mark.parametrize("kind", ["linear", "cubic"])
@pytest.mark.parametrize(("before", "after"), RESIZES)
def test_resize_is_within_a_level_of_pillow(before, after, kind):
    # Pillow clips between its two passes, so the cubic's overshoot has to stay in range.
    pixels = noise(*before, low=40, high=216)
    resampling = PIL.Image.Resampling["BI" + kind.upper()]
    expected = np.asarray(PIL.Image.fromarray(pixels).resize(after, resampling))
    found = levels(pixels, size=after, interpolation="pillow-" + kind)
    assert largest_difference(found, expected) <= 1


@pytest.mark.parametrize("degrees", [0, 90, 180, 270, -90])
@pytest.mark.parametrize(
    ("format", "channels", "code"),
    [
        ("bgr", 3, cv2.COLOR_BGR2RGB),
        ("rgba", 4, cv2.COLOR_RGBA2RGB),
        ("bgra", 4, cv2.COLOR_BGRA2RGB),
        ("grey", 1, cv2.COLOR_GRAY2RGB),
        ("nv12", 1, cv2.COLOR_YUV2RGB_NV12),
        ("nv21", 1, cv2.COLOR_YUV2RGB_NV21),
    ],
)
def test_every_format_and_turn_gives_opencvs_rgb(format, channels, code, degrees):
    pixels = noise(46, 36, channels)
    expected = np.rot90(cv2.cvtColor(pixels, code), -degrees // 90)
    image = Image(pixels, format).rotated(degrees)
    assert largest_difference(image.rgb(), expected) <= (1 if format.startswith("nv") else 0)
    # The fused pass equals converting first.
    for settings in ({"fit": "crop"}, {"channels": "bgr"}, {"channels": "grey"}):
        fused = levels(image, size=20, **settings)
        assert np.array_equal(fused, levels(image.rgb(), size=20, **settings))


def test_grey_is_opencvs_luma():
    pixels = noise(20, 10)
    expected = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None]
    assert largest_difference(levels(pixels, channels="grey"), expected) <= 1


@pytest.mark.parametrize(("size", "resized"), [((500, 375), (341, 256)), ((301, 451), (256, 384))])
def test_imagenet_preset_is_paddleclas(size, resized):
    pixels = noise(*size)
    left, top = ((side - 224) // 2 for side in resized)
    crop = cv2.resize(pixels, resized)[top : top + 224, left : left + 224]
    expected = (crop / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    found = preprocess(pixels, preset="imagenet")[0].transpose(1, 2, 0)
    assert largest_difference(found, expected) <= 1.001 / 255 / 0.224


def test_mean_follows_the_models_order_of_channels():
    red = np.full((4, 4, 3), (200, 0, 10), np.uint8)
    found = preprocess(red, preset="caffe", size=2)[0, :, 0, 0]
    assert found.tolist() == [10 - 104, 0 - 117, 200 - 123]


def test_letterbox_centres_on_the_fill():
    pixels = noise(200, 97)
    expected = np.full((64, 64, 3), 114)
    expected[16:47] = cv2.resize(pixels, (64, 31))
    assert largest_difference(levels(pixels, preset="yolo", size=64), expected) <= 1


def test_padding_is_zero_after_normalisation():
    white = np.full((10, 20, 3), 255, np.uint8)
    found = preprocess(white, preset="ppocr-cls")[0]
    assert np.allclose(found[:, :, :96], 1)
    assert not found[:, :, 96:].any()


@pytest.mark.parametrize(
    ("picture", "settings", "expected"),
    [
        ((640, 480), {"fit": "within", "size": "800x1333"}, (1067, 800)),
        ((1000, 300), {"fit": "within", "size": "800x1333", "pad_multiple": 32}, (1344, 416)),
        ((2000, 1500), {"fit": "shrink", "size": 960, "multiple": 32}, (960, 704)),
        ((300, 187), {"fit": "shrink", "size": 960, "multiple": 32}, (288, 192)),
        ((10000, 20), {"fit": "shrink", "size": 960, "multiple": 32}, (9984, 32)),
        ((300, 187), {"fit": "enlarge", "size": 736, "multiple": 32}, (1184, 736)),
        ((2000, 1500), {"preset": "ppocr-det"}, (1120, 832)),
        ((1, 1), {"preset": "ppocr-det"}, (32, 32)),
    ],
)
def test_sizes_that_follow_the_picture(picture, settings, expected):
    assert preprocess(np.zeros(picture[::-1], np.uint8), **settings).shape[:1:-1] == expected


@pytest.mark.parametrize(
    ("format", "channels"), [("rgb", 3), ("bgra", 4), ("grey", 1), ("nv12", 1)]
)
def test_straightening_is_opencvs_perspective_warp(format, channels):
    image = Image(cv2.GaussianBlur(noise(120, 150, channels), (0, 0), 1.5), format)
    corners = np.float32([[-3, 20], [100, 5], [125, 80], [15, 95]])
    found = image.straightened(corners).rgb()
    height, width = found.shape[:2]
    assert (width, height) == (111, 79)
    frame = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    matrix = cv2.getPerspectiveTransform(corners - 0.5, frame - 0.5)  # to pixels' centres
    expected = cv2.warpPerspective(
        image.rgb(), matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    assert largest_difference(found, expected) <= 1
    assert np.array_equal(levels(image.straightened(corners), size=30), levels(found, size=30))


@pytest.mark.parametrize(
    "change", [lambda a: a[::-1], lambda a: a[:, ::-1], lambda a: a[..., ::-1], np.asfortranarray]
)
def test_any_numpy_view_is_read_as_it_looks(change):
    pixels = change(noise(9, 7))
    assert np.array_equal(Image(pixels).rgb(), pixels)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Image(np.zeros((4, 4, 3))), "expected uint8"),
        (lambda: Image(np.zeros((3, 8, 8), np.uint8)), r"found uint8 \[3, 8, 8\]"),
        (lambda: Image(np.zeros((0, 4), np.uint8)), "no pixels"),
        (lambda: Image(noise(4, 4), "rgba"), r"\[height, width, 4\]"),
        (lambda: Image(noise(5, 6, 1), "nv12"), "even sides"),
        (lambda: Image(noise(4, 4)).rotated(45), "multiple of 90"),
        (lambda: Image(noise(4, 4)).straightened([[0, 0], [4, 4], [4, 0], [0, 4]]), "convex"),
        (lambda: Image(noise(4, 4)).straightened(np.full((4, 2), np.nan)), "convex"),
        (lambda: preprocess(noise(4, 4), size="0x4"), "size must be WIDTHxHEIGHT"),
        (lambda: preprocess(noise(4, 4), size=60000), "past the limit"),
        (lambda: preprocess(noise(4, 4), std=(1, 0, 1)), "std must be above zero"),
        (lambda: preprocess(noise(4, 4), mean=(1, 2)), "mean must be one number, or three"),
        (lambda: preprocess(noise(4, 4), mean="nan"), "mean must be"),
        (lambda: preprocess(noise(4, 4), preset="vgg"), "no preset 'vgg'; there are plain"),
        (lambda: preprocess(noise(4, 4), fit="crop"), "'size' is needed"),
        (lambda: preprocess(noise(4, 4), size=2, crop_ratio=1), "'crop-ratio' has no effect"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(skiff.Error, match=message):
        call()
