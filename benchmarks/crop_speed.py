"""How quickly `crop` goes through folders of two sizes, beside only decoding their photos on one core."""

import argparse
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from speeds.timing import command, seconds

# Width and height, and the numbers of photos.
SIZES = {(900, 1120): (150, 600), (3024, 4032): (30, 120)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path, help="JPEG photos of whole faces")
    sources = sorted(parser.parse_args().faces.rglob("*.jpg"))[::4]
    print("| Photos | Photos a second, start-up included | Peak memory | Decoding alone, one core |\n|---|---|---|---|")
    for size, counts in SIZES.items():
        with TemporaryDirectory() as scratch:
            files = [Path(scratch, f"{number}.jpg") for number in range(len(sources))]
            for source, file in zip(sources, files, strict=True):
                Image.open(source).resize(size).save(file, quality=95)
            decoding = seconds(lambda files=files: [Image.open(file).load() for file in files], 1) / len(files)
            for count in counts:
                (folder := Path(scratch, str(count))).mkdir()
                for number, file in enumerate(islice(cycle(files), count)):
                    (folder / f"{number}.jpg").hardlink_to(file)
                took, peak = command("crop", folder, f"{folder}-crops")
                cells = f"{count} of {size[0] * size[1] / 1e6:.0f} megapixels", f"{count / took:.1f}", f"{peak:.2f} GB"
                print(f"| {' | '.join(cells)} | {1 / decoding:.0f} |", flush=True)


if __name__ == "__main__":
    main()
