"""Results as text for a terminal."""

from collections.abc import Sequence
from typing import Any


def align(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


def format_rates(rows: dict[str, dict[str, Any]]) -> str:
    """One line for each named `ScoredPairs.summary()`."""
    from fc_diffusers.verification.tables import rate_cells  # imports pandas

    first = next(iter(rows.values()))
    return (
        f"{first['genuine_pairs']:,} genuine and {first['impostor_pairs']:,} impostor pairs\n{align(rate_cells(rows))}"
    )


def format_test(results: dict[str, Any]) -> str:
    """What `evaluate_verifier` returns."""
    from fc_diffusers.verification.tables import group_cells, one_threshold_cells

    lines = [
        f"{results['photos']:,} photos of {results['people']:,} people",
        format_rates({"Verifier": results, **results["controls"]}),
        "",
    ]
    interval = (
        " ({:.1f} to {:.1f})".format(*results["rank1_interval_percent"]) if results["rank1_interval_percent"] else ""
    )
    searches = "{searches:,} searches among {enrolled_people:,} people".format(**results)
    lines.append(f"Rank-1: {results['rank1_percent']:.1f}%{interval} of {searches}")
    if rates := results["at_threshold"]:
        lines.append(
            "At the stored threshold, {threshold:.3f}: FMR {fmr_percent:.2f}%, FNMR {fnmr_percent:.2f}%".format(**rates)
        )
    lines += ["", align(group_cells(results["groups"]))]
    if shared := results["one_threshold"]:
        lines += [
            "",
            "One threshold, {threshold:.3f}, holds the FMR to {fmr_limit_percent:g}% in every group:".format(**shared),
        ]
        lines.append(align(one_threshold_cells(shared)))
    return "\n".join(lines)


def format_quality(quality: dict[str, Any]) -> str:
    fid = "too few real photos" if quality["fid"] is None else f"{quality['fid']:8.1f}"
    basis = f"{quality['network']}, {quality['scored_images']} images against {quality['real_images']} real ones"
    lines = [
        f"FID              {fid}  ({basis})",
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
