"""Results as text for a terminal."""

from collections.abc import Sequence
from typing import Any


def align(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def format_rates(rows: dict[str, dict[str, Any]]) -> str:
    """One line for each named `ScoredPairs.summary()`."""
    first = next(iter(rows.values()))
    cells = [["", "EER %", "95% interval", *(f"TMR % at FMR {fmr}%" for fmr in first["tmr_percent_at_fmr_percent"])]]
    for name, row in rows.items():
        interval = "{:.2f} to {:.2f}".format(*row["eer_interval_percent"]) if row["eer_interval_percent"] else "none"
        tmrs = ["unresolved" if tmr is None else f"{tmr:.2f}" for tmr in row["tmr_percent_at_fmr_percent"].values()]
        cells.append([name, f"{row['eer_percent']:.2f}", interval, *tmrs])
    return f"{first['genuine_pairs']:,} genuine and {first['impostor_pairs']:,} impostor pairs\n{align(cells)}"


def format_quality(quality: dict[str, Any]) -> str:
    basis = f"{quality['network']}, {quality['scored_images']} images against {quality['real_images']} real ones"
    lines = [
        f"FID              {quality['fid']:8.1f}  ({basis})",
        f"Kernel distance  {quality['kernel_distance']:8.4g}  (the same)",
    ]
    if quality["ssim"] is None:
        return "\n".join([*lines, "Diversity and SSIM need an identity with two images."])
    return "\n".join(
        [
            *lines,
            f"Diversity        {quality['diversity']:8.1f}  (levels of 255)",
            f"SSIM             {quality['ssim']:8.3f}",
        ]
    )
