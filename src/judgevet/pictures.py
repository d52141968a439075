"""Picture files as people have them: decoded as they are shown, within limits, and told apart from their copies."""

import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any

from judgevet import limits
from judgevet.errors import ErrorKind, InputError, needs_extra
from judgevet.media import SIGNATURES

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image

LOOK_SIDE = 32
# Saving a picture again, or at another size, moves its look by less than this at any one value, and on average.
_COPY_MOST, _COPY_MEAN = 16, 1.5
_LOOKS_PER_BLOCK = 512
_quietly = threading.Lock()  # the filter of warnings is shared by all threads


def media_type_of(data: bytes) -> str:
    """By the content, since a file's name often lies."""
    for media_type, signature in SIGNATURES.items():
        if re.match(signature, data):
            return media_type
    raise InputError("is not a PNG, JPEG or WebP picture; convert it to one" if data else "is empty")


def opened(data: bytes, side: int) -> Image:
    """Upright and in RGB, with white behind whatever is transparent. It may be shrunk, to no less than `side`."""
    with needs_extra("images"):
        from PIL import Image, ImageOps, JpegImagePlugin, PngImagePlugin, WebPImagePlugin
    # Image.open would refuse by Pillow's own limit on pixels, which is a setting of the whole process.
    readers: dict[str, Any] = {
        "image/png": PngImagePlugin.PngImageFile,
        "image/jpeg": JpegImagePlugin.JpegImageFile,
        "image/webp": WebPImagePlugin.WebPImageFile,
    }
    reader = readers[media_type_of(data)]
    try:
        with _quietly, warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            file = reader(BytesIO(data))
        if file.width * file.height > limits.IMAGE_PIXELS:
            raise Image.DecompressionBombError
        if getattr(file, "is_animated", False):
            raise InputError("is an animation; save the frame to judge as a picture of its own")
        file.draft("RGB", (side, side))
        file.load()
        ImageOps.exif_transpose(file, in_place=True)
        picture: Image.Image = file
        if picture.mode.startswith("I"):  # 16 bits of grey, which a plain conversion would clip to white
            picture = picture.point(lambda value: value / 257)
        if not picture.has_transparency_data:
            return picture if picture.mode == "RGB" else picture.convert("RGB")
        layer = picture if picture.mode == "RGBA" else picture.convert("RGBA")
        shown = Image.new("RGB", picture.size, "white")
        shown.paste(layer, mask=layer)
        return shown
    except Image.DecompressionBombError:
        limit = f"{limits.IMAGE_PIXELS // 10**6} megapixels"
        raise InputError(f"is over the limit of {limit}; save it at a smaller size", kind=ErrorKind.TOO_LONG) from None
    except InputError, MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise errors of many kinds.
        raise InputError("is cut short or damaged; copy it again") from error


def look_of(data: bytes) -> bytes:
    """The picture at a very small size, by which its copies are known."""
    picture = opened(data, 8 * LOOK_SIDE)
    from PIL.Image import Resampling

    return picture.resize((LOOK_SIDE, LOOK_SIDE), Resampling.BILINEAR).tobytes()


def thumbnail(data: bytes, side: int) -> bytes:
    """As JPEG, with none of the original's metadata."""
    picture, saved = opened(data, side), BytesIO()
    picture.thumbnail((side, side))
    picture.info.clear()
    picture.save(saved, "JPEG", quality=80)
    return saved.getvalue()


def as_array(looks: Sequence[bytes]) -> NDArray[np.uint8]:
    with needs_extra("images"):
        import numpy as np
    return np.frombuffer(b"".join(looks), np.uint8).reshape(len(looks), 3 * LOOK_SIDE**2)


def is_copy(look: NDArray[np.uint8], others: NDArray[np.uint8]) -> bool:
    """Of any of the others. The test is strict, since photos of parts on one rig differ in little."""
    nearby = others[abs(others[:, ::97].astype(int) - look[::97]).max(axis=1) <= _COPY_MOST]
    gaps = abs(nearby.astype("int16") - look)
    return bool(((gaps.max(axis=1) <= _COPY_MOST) & (gaps.mean(axis=1) <= _COPY_MEAN)).any())


def copies(looks: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    """Pairs of positions. Each look is compared in full with the earlier one that is nearest when smaller."""
    full = as_array(looks)
    import numpy as np

    small = full.reshape(len(full), LOOK_SIDE // 4, 4, LOOK_SIDE // 4, 4, 3).mean(axis=(2, 4), dtype=np.float32)
    small = (small - small.mean(axis=0)).reshape(len(full), -1)
    halves = np.square(small).sum(axis=1) / 2
    for start in range(1, len(full), _LOOKS_PER_BLOCK):
        end = min(start + _LOOKS_PER_BLOCK, len(full))
        distances = halves[:end] - small[start:end] @ small[:end].T
        distances[np.arange(start, end)[:, None] <= np.arange(end)] = np.inf
        for one, other in enumerate(distances.argmin(axis=1).tolist(), start):
            if is_copy(full[one], full[other : other + 1]):
                yield one, other
