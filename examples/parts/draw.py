"""Draw washers, sound and cracked, to stand in for photos: python draw.py FOLDER [COUNT]"""

import math
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter


def washer(chance, cracked):
    table = tuple(chance.randint(40, 70) for _ in range(3))
    picture = Image.new("RGB", (320, 320), table)
    pen = ImageDraw.Draw(picture)
    centre, radius = (chance.randint(135, 185), chance.randint(135, 185)), chance.randint(95, 125)
    pen.circle(centre, radius, (chance.randint(160, 215),) * 3, "white", 2)
    pen.circle(centre, radius * 0.4, table, "white", 2)
    if cracked:
        angle = chance.uniform(0, math.tau)
        steps = [(radius * share, angle + chance.uniform(-0.12, 0.12)) for share in (1, 0.85, 0.7, 0.55)]
        pen.line([(centre[0] + far * math.cos(to), centre[1] + far * math.sin(to)) for far, to in steps], table, 2)
    return picture.filter(ImageFilter.GaussianBlur(0.7))


if __name__ == "__main__":
    chance = random.Random(0)
    for number in range(int(sys.argv[2]) if sys.argv[2:] else 160):
        folder = Path(sys.argv[1], "cracked" if number % 3 == 0 else "sound")
        folder.mkdir(parents=True, exist_ok=True)
        washer(chance, folder.name == "cracked").save(folder / f"{number:03}.jpg")
