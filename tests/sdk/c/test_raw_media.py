"""Pixels and PCM that an app has in memory, against Pillow and ffmpeg."""

import base64
import ctypes
import io
import subprocess
import wave
from ctypes import CFUNCTYPE, byref, c_int, c_size_t, c_void_p

import numpy as np
import pytest
from PIL import Image

from tests.router.conftest import cloud  # noqa: F401

PIXELS = np.random.default_rng(0).integers(0, 256, (7, 9, 4), np.uint8)


def part(rows, format, padding=0, **keys):
    """`rows` is an array of bytes. The last one has no padding, as with Android's cameras."""
    padded = np.pad(rows.reshape(len(rows), -1), [(0, 0), (0, padding)], constant_values=99)
    pixels = base64.b64encode(padded.tobytes()[: padded.size - padding]).decode()
    layout = {"format": format, "width": 9, "height": 7, "stride": padding and padded.shape[1]}
    return {"type": "image", "pixels": pixels} | layout | keys


@pytest.fixture
def as_sent(api, stored, cloud):  # noqa: F811
    """The image that the cloud gets for a part, which shows exactly what the library made of it."""
    router = {"mode": "cloud", "cloud": {"base_url": cloud.url, "model": "large"}}
    api.runtime = api.make("runtime_create", {"home": str(api.home), "router": router}, None, None)
    session = api.session(stored / "smolvlm.cact")

    def send(image):
        api.complete(session, messages=[{"role": "user", "content": [image]}])
        url = cloud.seen[-1].body["messages"][0]["content"][0]["image_url"]["url"]
        return np.array(Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/png;base64,")))), int)

    return send


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_rgb_is_turned_upright(as_sent, rotation):
    expected = Image.fromarray(PIXELS[..., :3]).rotate(-rotation, expand=True)
    assert np.array_equal(as_sent(part(PIXELS[..., :3], "rgb", 5, rotation=rotation)), expected)


def test_a_large_image_arrives_whole(as_sent):
    pixels = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)
    assert np.array_equal(as_sent(part(pixels, "rgb", width=300, height=200)), pixels)


@pytest.mark.parametrize(("format", "order"), [("rgba", [0, 1, 2, 3]), ("bgra", [2, 1, 0, 3])])
def test_what_is_transparent_shows_white(as_sent, format, order):
    expected = Image.alpha_composite(Image.new("RGBA", (9, 7), "white"), Image.fromarray(PIXELS)).convert("RGB")
    assert abs(as_sent(part(PIXELS[..., order], format, 4)) - np.array(expected)).max() <= 1


@pytest.mark.parametrize(("format", "order"), [("nv12", [1, 2]), ("nv21", [2, 1])])
def test_yuv_of_an_odd_size(as_sent, format, order):
    yuv = PIXELS[::2, ::2, :3].repeat(2, 0).repeat(2, 1)[:7, :9].copy()
    yuv[..., 0] = PIXELS[..., 3]
    rows = np.vstack([np.pad(yuv[..., 0], [(0, 0), (0, 1)]), yuv[::2, ::2, order].reshape(4, 10)])
    expected = Image.frombytes("YCbCr", (9, 7), yuv.tobytes()).convert("RGB")
    for padding in (0, 6):
        assert abs(as_sent(part(rows, format, padding)) - np.array(expected)).max() <= 1


def test_pixels_are_embedded_as_their_file_is(api, stored):
    rows, model = [], api.model(stored / "smolvlm.cact")
    take = CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, c_size_t)(
        lambda _, values, count, width: rows.append(ctypes.string_at(values, 4 * count * width)) or 0
    )
    image = Image.open(stored / "picture.png").convert("RGB")
    pixels = part(np.array(image), "rgb", width=image.width, height=image.height)
    api.result("embed", model, {"images": [str(stored / "picture.png"), pixels, part(PIXELS, "rgba")]}, take, None)
    assert rows[0] == rows[1] != rows[2]


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"format": "rgb"}, "has 252 bytes, but 9 by 7 pixels of rgb with a stride of 27 take 189"),
        ({"height": 8}, "has 252 bytes"),
        ({"stride": 35}, "a row takes 36 bytes"),
        ({"format": "yuyv"}, "not rgb, rgba, bgra, nv21 or nv12"),
        ({"rotation": 45}, "not 0, 90, 180 or 270"),
        ({"width": 0}, "width"),
        ({"width": 65535, "height": 65535}, "make it smaller"),
        ({"pixels": "a*b"}, "not base64"),
    ],
)
def test_bad_pixels(api, stored, keys, error):
    with pytest.raises(RuntimeError, match=error):
        messages = [{"role": "user", "content": [part(PIXELS, "rgba") | keys]}]
        api.complete(api.session(stored / "smolvlm.cact"), messages=messages)


def converted_by(api, data, **format):
    audio, samples = api.make("audio_from_pcm", api.runtime, data, c_size_t(len(data)), format), b""
    while True:
        start, count = c_void_p(), c_size_t()
        api.call("audio_read", audio, byref(start), byref(count))
        if start.value is None:
            return np.frombuffer(samples, np.float32)
        samples += ctypes.string_at(start, 4 * count.value)


def tones(rate, *frequencies):
    return sum(0.2 * np.sin(2 * np.pi * frequency * np.arange(rate) / rate) for frequency in frequencies)


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 44100, 48000, 192000])
def test_pcm_is_resampled_as_soxr_does(api, tool, rate):
    band = min(rate, 16000) / 2
    data = (tones(rate, 100, 0.4 * band, 0.84 * band).repeat(2) * 32768).astype(np.int16).tobytes()
    command = (
        f"{tool('ffmpeg')} -v error -f s16le -ar {rate} -ac 2 -i - -af aresample=resampler=soxr -ar 16000 -f f32le -"
    )
    expected = np.frombuffer(subprocess.check_output(command.split(), input=data), np.float32)[::2]
    found = converted_by(api, data, sample_rate=rate, channels=2)
    assert len(found) == 16000
    assert abs(found - expected)[400:-400].max() < 2e-4


def pcm_of(data, **format):
    return {"pcm": base64.b64encode(data).decode(), **format}


def test_the_cloud_gets_a_chats_pcm_as_a_wav_file(api, stored, cloud):  # noqa: F811
    router = {"mode": "cloud", "cloud": {"base_url": cloud.url, "model": "large"}}
    api.runtime = api.make("runtime_create", {"home": str(api.home), "router": router}, None, None)
    data, format = tones(48000, 440).astype(np.float32).tobytes(), {"type": "float32", "sample_rate": 48000}
    content = [{"type": "input_audio", "input_audio": pcm_of(data, **format)}]
    api.complete(api.session(stored / "smolvlm.cact"), messages=[{"role": "user", "content": content}])
    sent = cloud.seen[-1].body["messages"][0]["content"][0]["input_audio"]
    with wave.open(io.BytesIO(base64.b64decode(sent["data"]))) as file:
        assert (sent["format"], *file.getparams()[:4]) == ("wav", 1, 2, 16000, 16000)
        samples = np.frombuffer(file.readframes(16000), "<i2") / 32768
    assert abs(samples - tones(16000, 440))[400:-400].max() < 2e-4


def test_pcm_is_embedded_as_its_file_is(api, stored, tmp_path):
    rows, model = [], api.model(stored / "whisper.cact")
    take = CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, c_size_t)(
        lambda _, values, count, width: rows.append(ctypes.string_at(values, 4 * count * width)) or 0
    )
    data = (tones(16000, 300, 2000) * 32768).astype("<i2").tobytes()
    with wave.open(str(tmp_path / "tones.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(data)
    audio = [str(tmp_path / "tones.wav"), pcm_of(data), pcm_of(data, sample_rate=8000)]
    api.result("embed", model, {"audio": audio}, take, None)
    assert rows[0] == rows[1] != rows[2]
    for bad, error in [({"pcm": "a*b"}, "not base64"), (pcm_of(b""), "too short"), (pcm_of(data, rate=1), "rate")]:
        with pytest.raises(RuntimeError, match=error):
            api.result("embed", model, {"audio": [bad]}, take, None)


def test_nothing_aliases(api):
    data = tones(48000, 8100, 12000, 23000).astype(np.float32).tobytes()
    assert abs(converted_by(api, data, type="float32", sample_rate=48000))[400:-400].max() < 1e-4


def test_a_stream_loses_no_sample_as_its_format_changes(api, stored):
    stream = api.make("stream_create", api.model(stored / "whisper.cact"), None)
    for rate in (44100, 8000):
        for frames in (1, 0, 7, rate - 8):
            api.result("stream_feed_pcm", stream, bytes(2 * frames), c_size_t(2 * frames), {"sample_rate": rate})
    assert api.result("stream_flush", stream)["audio_time"] == 2


@pytest.mark.parametrize(
    ("data", "format", "error"),
    [
        (bytes(6), {"channels": 2}, "6 bytes, which is not a whole number of frames of 4"),
        (bytes(4), {"type": "int24"}, "int16 or float32"),
        (bytes(4), {"sample_rate": 48}, "sample_rate"),
        (bytes(4), {"rate": 48000}, "rate"),
        (np.full(999, 3000, np.float32).tobytes(), {"type": "float32"}, "divide int16 values by 32768"),
    ],
    ids=range(5),
)
def test_bad_pcm(api, data, format, error):
    with pytest.raises(RuntimeError, match=f"INVALID_ARGUMENT.*{error}"):
        converted_by(api, data, **format)
