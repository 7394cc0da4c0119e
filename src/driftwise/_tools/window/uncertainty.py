"""Error bars for means of dependent losses, and how far that dependence reaches."""

import numpy as np

from driftwise._compiled.state import Doubles


def mean_and_margin(values: Doubles, weights: Doubles) -> tuple[float, float]:
    """The weighted mean of a series of blocks, and the half width of its 95% interval.

    Neighbouring blocks may be alike, so the variance is the larger of Newey and West's and that
    of a first-order autoregression.
    """
    from scipy import stats

    mean, count = float(values @ weights / weights.sum()), np.count_nonzero(weights)
    if count < 3:
        return mean, np.inf
    terms, reach = (weights * (values - mean) / weights.sum())[weights > 0], int(np.sqrt(count))
    variance = terms @ terms
    covariances = sum(
        (1 - lag / (reach + 1)) * (terms[lag:] @ terms[:-lag]) for lag in range(1, reach)
    )
    likeness = min(terms[1:] @ terms[:-1] / variance, 0.9) if variance else 0.0
    variance = max(variance, variance + 2 * covariances, variance * (1 + likeness) / (1 - likeness))
    variance *= count / (count - 1)
    return mean, float(stats.t.ppf(0.975, max(1.5 * count / reach, 2)) * np.sqrt(variance))


def dependence_reach(losses: Doubles) -> tuple[int, float]:
    """The last lag before autocorrelation fades, and how many rows are worth one on its own."""
    centred, count = losses - losses.mean(), len(losses)
    if count < 20 or not centred.any():
        return 0, 1.0
    spectrum = np.abs(np.fft.rfft(centred, 2 * count)) ** 2
    correlations = np.fft.irfft(spectrum)[: count // 4]
    correlations = correlations[1:] / correlations[0]
    # Averaged over the next lags, up to twice as far, so that one low value does not end the reach.
    lags, sums = np.arange(len(correlations)), np.append(0, np.cumsum(correlations))
    ends = np.minimum(2 * lags + 1, len(correlations))
    faded = (sums[ends] - sums[lags]) / (ends - lags) < np.maximum(
        0.01, 3 * (1 + 2 * sums[lags]) / np.sqrt(count * (ends - lags))
    )
    reach = int(np.argmax(faded)) if faded.any() else len(correlations)
    return reach, float(1 + 2 * sums[reach])
