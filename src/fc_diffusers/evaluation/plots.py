"""Plots, as matplotlib figures that need no display."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from fc_diffusers.evaluation.rates import MIN_FALSE_MATCHES, VerificationMetrics


def det_plot(systems: Mapping[str, Sequence[VerificationMetrics]]) -> Figure:
    """FNMR against log FMR, as far left as the pairs resolve. A system's curve is the mean of its runs."""
    figure = Figure((9, 4.8), dpi=110, layout="constrained")
    axes = figure.subplots()
    for index, (name, runs) in enumerate(systems.items()):
        fmr = np.geomspace(min(MIN_FALSE_MATCHES / runs[0].impostor_pairs, 0.5), 1, 300)
        fnmr = np.mean([np.interp(fmr, run.fmr[::-1], run.fnmr[::-1]) for run in runs], axis=0)
        style = ":" if name.startswith("Mean colour") else "-"
        # A dollar sign would start a formula, and a leading underscore would hide the label.
        axes.plot(100 * fmr, 100 * fnmr, style, label=" " + name.replace("$", r"\$"), linewidth=1.3 if index else 2.6)
    axes.set(xscale="log", xlabel="False match rate (%)", ylabel="False non-match rate (%)", ylim=(0, None))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", fontsize=8, frameon=False)
    return figure


def tsne_plot(similarities: np.ndarray, identities: np.ndarray, synthetic: np.ndarray) -> Figure:
    """Images placed by a verifier's scores: a colour for each identity, dots for real and crosses for synthetic."""
    from sklearn.manifold import TSNE  # slow to import, and DET plots do not need it

    distances = np.maximum(similarities.max() - (similarities + similarities.T) / 2, 0)
    perplexity = min(15, (len(distances) - 1) / 3)
    points = TSNE(metric="precomputed", init="random", perplexity=perplexity, random_state=0).fit_transform(distances)
    figure = Figure((7, 5), dpi=110, layout="constrained")
    axes = figure.subplots()
    for kind, chosen, marker in (("real", ~synthetic, "o"), ("synthetic", synthetic, "x")):
        colours = np.unique(identities[chosen], return_inverse=True)[1]
        x, y = points[chosen].T
        axes.scatter(x, y, c=colours, cmap="tab10", vmin=0, vmax=9, marker=marker, s=24, label=kind)
    axes.set(xticks=[], yticks=[])
    axes.legend()
    return figure
