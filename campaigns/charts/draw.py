"""Draws the bar charts and writes questions.csv. It needs only Python, and gives the same charts on every run."""

import csv
import random
import struct
import zlib
from pathlib import Path

HERE = Path(__file__).parent
CHARTS = 120
WIDTH, HEIGHT, LEFT, BOTTOM, UNIT = 256, 224, 32, 210, 20
WHITE, BLACK, GREY = range(3)
COLOURS = {"red": (214, 39, 40), "blue": (31, 90, 200), "green": (44, 160, 44), "yellow": (240, 200, 0), "purple": (140, 70, 190)}
PALETTE = [(255, 255, 255), (0, 0, 0), (210, 210, 210), *COLOURS.values()]
# The digits 0, 2, 4, 6 and 8, each as five rows of three dots.
DIGITS = {0: "111101101101111", 2: "111001111100111", 4: "101101111001001", 6: "111100111101111", 8: "111101111101111"}


def draw(bars):
    pixels = [bytearray([WHITE]) * WIDTH for _ in range(HEIGHT)]

    def fill(left, top, width, height, colour):
        for row in pixels[top : top + height]:
            row[left : left + width] = bytes([colour]) * width

    for value in range(10):
        fill(LEFT, BOTTOM - value * UNIT, WIDTH - LEFT - 8, 1, GREY if value else BLACK)
        for index, dot in enumerate(DIGITS.get(value, "")):
            fill(14 + index % 3 * 3, BOTTOM - value * UNIT - 7 + index // 3 * 3, 3, 3, BLACK if dot == "1" else WHITE)
    fill(LEFT, 20, 1, BOTTOM - 20, BLACK)
    for index, (name, value) in enumerate(bars.items()):
        fill(LEFT + 10 + index * 42, BOTTOM - value * UNIT, 30, value * UNIT, PALETTE.index(COLOURS[name]))
    return pixels


def png(pixels):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8, 3, 0, 0, 0))
    palette = chunk(b"PLTE", bytes(part for colour in PALETTE for part in colour))
    data = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in pixels), 9))
    return b"\x89PNG\r\n\x1a\n" + header + palette + data + chunk(b"IEND", b"")


def ask(kind, bars, dice):
    one, other = dice.sample(list(bars), 2)
    limit = dice.randint(2, 7)
    return {
        "read": (f"What is the value of the {one} bar?", bars[one]),
        "difference": (f"How far apart are the values of the {one} and {other} bars?", abs(bars[one] - bars[other])),
        "count": (f"How many bars have a value above {limit}?", sum(value > limit for value in bars.values())),
        "total": ("What do the values of all the bars add up to?", sum(bars.values())),
    }[kind]


def main():
    dice = random.Random(1)
    (HERE / "images").mkdir(exist_ok=True)
    with open(HERE / "questions.csv", "w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["id", "kind", "image", "table", "question", "reference"])
        for number in range(CHARTS):
            bars = {name: dice.randint(1, 9) for name in dice.sample(list(COLOURS), dice.randint(3, 5))}
            kind, image = ["read", "difference", "count", "total"][number % 4], f"images/{number:03}.png"
            (HERE / image).write_bytes(png(draw(bars)))
            values = ", ".join(f"{name} {value}" for name, value in bars.items())
            table.writerow([f"c{number:03}", kind, image, values, *ask(kind, bars, dice)])


if __name__ == "__main__":
    main()
