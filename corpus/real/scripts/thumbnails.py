"""Decodes, blurs and shrinks a picture with Pillow. The twin keeps each thumbnail."""

import io

from arguments import LEAKS, PASSES
from PIL import Image, ImageFilter

photo = io.BytesIO()
Image.effect_mandelbrot((480, 360), (-2, -1, 1, 1), 50).convert("RGB").save(photo, "JPEG")
gallery = []


def make_thumbnail():
    with Image.open(io.BytesIO(photo.getvalue())) as picture:
        return picture.resize((160, 120)).filter(ImageFilter.GaussianBlur(1))


for _ in range(PASSES):
    thumbnail = make_thumbnail()
    thumbnail.save(io.BytesIO(), "PNG")
    if LEAKS:
        gallery.append(thumbnail)
