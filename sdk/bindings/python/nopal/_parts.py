"""Images and recordings, as parts of a message's content."""

from base64 import b64encode
from typing import Literal

from ._schema import Object
from ._speech import Pcm


def image_part(file: bytes) -> Object:
    """The bytes of a JPEG, PNG, WebP or GIF file."""
    return {"type": "image_url", "image_url": {"url": "data:;base64," + b64encode(file).decode()}}


def pixels_part(
    pixels: bytes,
    format: Literal["rgb", "rgba", "bgra", "nv21", "nv12"],
    width: int,
    height: int,
    *,
    stride: int = 0,
    rotation: int = 0,
) -> Object:
    """`stride` is the bytes from one row to the next, and `rotation` the degrees clockwise that turn it upright."""
    layout = {"format": format, "width": width, "height": height, "stride": stride, "rotation": rotation}
    return {"type": "image", "pixels": b64encode(pixels).decode(), **layout}


def recording_part(pcm: Pcm) -> Object:
    """For a model that hears, or for the cloud."""
    format = {"type": pcm.type, "sample_rate": pcm.sample_rate, "channels": pcm.channels}
    return {"type": "input_audio", "input_audio": {"pcm": b64encode(pcm.data).decode(), **format}}
