"""Photos and labels files, in the forms that Pillow and people's editors write."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

QUICK = {"device": "cpu", "measure": {"runs": 1, "warmup": 0}, "keep": True}
ORIENTATION_TAG = 0x0112

# What a camera stores, so that a viewer which honours the tag shows the picture upright.
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def encode(image, file_format, **options):
    stream = io.BytesIO()
    image.save(stream, file_format, **options)
    return stream.getvalue()


def turned(image, file_format, orientation, byte_order=">"):
    exif = Image.Exif()
    exif.endian = byte_order
    exif[ORIENTATION_TAG] = orientation
    return encode(image.transpose(STORED_AS[orientation]), file_format, exif=exif, quality=95)


def sixteen_bit_grey(image):
    return Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257)


def as_text(image):
    samples = " ".join(str(sample) for sample in np.asarray(image).ravel())
    return f"P3\r\n# made by a test\r\n{image.width} {image.height} 255\r\n{samples}".encode()


FORMS = {
    "jpeg": lambda image: encode(image, "JPEG", quality=95),
    "progressive jpeg": lambda image: encode(image, "JPEG", quality=95, progressive=True),
    "grey jpeg": lambda image: encode(image.convert("L"), "JPEG", quality=95),
    "cmyk jpeg": lambda image: encode(image.convert("CMYK"), "JPEG", quality=95),
    "rotated jpeg": lambda image: turned(image, "JPEG", 6),
    "png": lambda image: encode(image, "PNG"),
    "alpha png": lambda image: encode(image.convert("RGBA"), "PNG"),
    "grey png": lambda image: encode(image.convert("L"), "PNG"),
    "grey alpha png": lambda image: encode(image.convert("LA"), "PNG"),
    "palette png": lambda image: encode(image.quantize(255), "PNG", transparency=255),
    "16-bit png": lambda image: encode(sixteen_bit_grey(image), "PNG"),
    "rotated png": lambda image: turned(image, "PNG", 8),
    "ppm": lambda image: encode(image, "PPM"),
    "text ppm": as_text,
    "pgm": lambda image: encode(image.convert("L"), "PPM"),
    "16-bit pgm": lambda image: encode(sixteen_bit_grey(image), "PPM"),
}

PICTURE = Image.fromarray(np.random.default_rng(1).integers(0, 256, (21, 34, 3), np.uint8))
PIXELS = np.asarray(PICTURE)


def job_showing(daemon, content, shape=(1, 21, 34, 3), **fields):
    daemon.upload("picture", content)
    request = {"op": "reshape", "input": list(shape), "dtype": "qasymm8", "image": "picture"}
    return {**QUICK, **request, **fields}


def input_of(daemon, content, shape=(1, 21, 34, 3), **fields):
    return daemon.tensor(daemon.run(job_showing(daemon, content, shape, **fields)), "input")


def as_pillow_reads(content):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) // 257).astype(np.uint8))
    return np.asarray(image.convert("RGBA"))[..., :3]


@pytest.mark.parametrize("form", FORMS)
def test_pixels_are_those_that_pillow_reads(daemon, form):
    content = FORMS[form](PICTURE)
    np.testing.assert_array_equal(input_of(daemon, content)[0], as_pillow_reads(content))


def interlaced_png(pixels):
    """Pillow reads Adam7 but does not write it."""
    passes = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2)]
    rows = [row for x, y, dx, dy in [*passes, (0, 1, 1, 2)] for row in pixels[y::dy, x::dx]]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 1),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def test_interlaced_and_one_bit_png(daemon):
    for content in (interlaced_png(PIXELS), encode(PICTURE.convert("1"), "PNG")):
        np.testing.assert_array_equal(input_of(daemon, content)[0], as_pillow_reads(content))


@pytest.mark.parametrize("orientation", STORED_AS)
def test_every_orientation(daemon, orientation):
    content = turned(PICTURE, "PNG", orientation, "<>"[orientation % 2])
    np.testing.assert_array_equal(input_of(daemon, content)[0], PIXELS)


@pytest.mark.parametrize(("width", "height"), [(8, 5), (70, 50), (13, 40), (1, 1)])
def test_resizing_is_within_one_level_of_pillow(daemon, width, height):
    actual = input_of(daemon, FORMS["png"](PICTURE), (1, height, width, 3))[0]
    expected = np.asarray(PICTURE.resize((width, height), Image.Resampling.BILINEAR))
    assert np.abs(actual.astype(int) - expected).max() <= 1


def test_floats_are_preprocessed_for_every_image_of_the_batch(daemon):
    preprocess = {"mean": [10, 20, 30], "scale": 0.5, "bgr": True}
    content = FORMS["png"](PICTURE)
    actual = input_of(daemon, content, (2, 21, 34, 3), dtype="f32", preprocess=preprocess)
    np.testing.assert_array_equal(actual, [((PIXELS - [10, 20, 30]) * 0.5)[..., ::-1]] * 2)


@pytest.mark.parametrize(
    ("shape", "fields", "expected"),
    [
        ((1, 21, 34, 3), {"dtype": "int8"}, PIXELS.astype(int) - 128),
        ((1, 21, 34, 1), {}, np.asarray(PICTURE.convert("L"))[..., None]),
        ((1, 3, 21, 34), {}, PIXELS.transpose(2, 0, 1)),
        ((1, 3, 21, 34), {"layout": "nchw"}, PIXELS.transpose(2, 0, 1)),
    ],
    ids=["int8", "grey", "channels first", "nchw"],
)
def test_kinds_of_input(daemon, shape, fields, expected):
    actual = input_of(daemon, FORMS["png"](PICTURE), shape, **fields)
    np.testing.assert_array_equal(actual[0], expected)


def with_jpeg_size(content, side):
    at = content.index(b"\xff\xc0") + 5
    return content[:at] + struct.pack(">HH", side, side) + content[at + 4 :]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FORMS["jpeg"](PICTURE)[:-200], "Premature end"),
        (FORMS["progressive jpeg"](PICTURE)[:-200], "Premature end"),
        (with_jpeg_size(FORMS["jpeg"](PICTURE), 30000), "30000x30000"),
        (FORMS["png"](PICTURE)[:-200], "truncated"),
        (FORMS["ppm"](PICTURE)[:-1], "truncated"),
        (b"P6 99999 1 255 ", "99999x1"),
        (b"P2 2 1 9 3 10", "above 9"),
        (encode(PICTURE, "GIF"), "not a JPEG, PNG, PPM or PGM"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_refused_with_the_cause(daemon, content, cause):
    problem = daemon.refused(job_showing(daemon, content))
    assert cause in problem["detail"]
    assert problem["pointer"] == "/image"


NAMES = ["owl", "crème brûlée", "7 up", "tabby, tabby cat", "lynx 🐈", "ant"]


def numbered(pattern, first=0):
    return "".join(pattern.format(i, name) for i, name in enumerate(NAMES, first))


LABEL_FILES = {
    "plain": "\n".join(NAMES).encode(),
    "crlf and blank lines at the end": ("\r\n".join(NAMES) + " \r\n\r\n").encode(),
    "cr": "\r".join(NAMES).encode(),
    "bom": "\n".join(NAMES).encode("utf-8-sig"),
    "utf-16": "\r\n".join(NAMES).encode("utf-16"),
    "spaces": numbered("{:4}  {}\n").encode(),
    "colons": numbered("{}:{}\r\n").encode(),
    "commas": numbered('{},"{}"\n').encode(),
    "counted from 1": numbered("{}. {}\n", 1).encode(),
    "out of order": "\n".join(reversed(numbered("{}\t{}\n").splitlines())).encode(),
    "dictionary": ("{" + numbered("{}: '{}',\n ")[:-3] + "}").encode(),
    "with background": "\n".join(["background", *NAMES]).encode(),
}


def top_labels(daemon, content, scores):
    daemon.upload("labels.txt", content)
    request = {"op": "softmax", "input": [1, len(scores)], "labels": "labels.txt"}
    job = daemon.run({**QUICK, **request, "tensors": {"input": {"values": scores}}})
    return [entry["label"] for entry in job["result"]["top"]]


@pytest.mark.parametrize("form", LABEL_FILES)
def test_labels_files(daemon, form):
    assert top_labels(daemon, LABEL_FILES[form], [6, 5, 4, 3, 2, 1]) == NAMES[:5]


def test_a_network_with_a_background_class_that_the_list_lacks(daemon):
    labels = top_labels(daemon, LABEL_FILES["plain"], [7, 6, 5, 4, 3, 2, 1])
    assert labels == ["background", *NAMES[:4]]


def classify(daemon, testdata, content, labels=None):
    """The best label of the published MobileNet v1."""
    models = testdata / "models"
    daemon.upload("classifier.tflite", models / "mobilenet_v1_0.25_128_quant.tflite")
    daemon.upload("photo", content)
    daemon.upload("labels.txt", labels or models / "imagenet_labels.txt")
    request = {"model": "classifier.tflite", "image": "photo", "labels": "labels.txt"}
    return daemon.run({**QUICK, **request, "verify": False})["result"]["top"][0]["label"]


@pytest.mark.parametrize("name", ["cat.jpg", "cat.png", "cat.ppm"])
def test_mobilenet_knows_the_cat(daemon, testdata, name):
    assert classify(daemon, testdata, testdata / "models" / name) == "Egyptian cat"


# Cut to 255 colours, the cat is a lynx to this network in LiteRT too.
@pytest.mark.parametrize("form", [form for form in FORMS if form != "palette png"])
def test_mobilenet_knows_the_cat_in_every_form(daemon, testdata, form):
    content = FORMS[form](Image.open(testdata / "models" / "cat.jpg"))
    assert classify(daemon, testdata, content) == "Egyptian cat"


@pytest.mark.parametrize("pattern", ["{1}\r\n", "{0} {1}\n", "{0}:{1}\r\n"])
def test_mobilenet_knows_the_cat_with_other_labels_files(daemon, testdata, pattern):
    names = (testdata / "models" / "imagenet_labels.txt").read_text().splitlines()
    labels = "".join(pattern.format(*entry) for entry in enumerate(names)).encode()
    assert classify(daemon, testdata, testdata / "models" / "cat.jpg", labels) == "Egyptian cat"
