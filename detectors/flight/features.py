"""A few dozen numbers that describe some seconds of flight, and nothing of the scene."""

import numpy as np

# A row for each look: its time, then the fields of a `Glimpse`, placed in the scene.
Flight = np.ndarray

LOOK_SECONDS = 0.09  # at least, between looks; a 9 Hz camera then gives the same as a fast one
LEAST_LOOKS, MOST_LOOKS = 4, 100
FEATURES = 37

_PATH_LAG = 5  # looks, over which a speed is measured
_BEND_LAGS = (1, 3, 9)  # wingbeats show at the first, turns at the last
_BEND_FLOORS = np.array([0.02, 0.02, 0.01, 0.01, 0.01, 0.01])  # below these, all is noise
_SPEED_FLOOR = 0.2  # px/s


def _middle(values: np.ndarray) -> np.ndarray:
    """Of each column; much quicker than `np.median`."""
    return np.asarray(np.sort(values, axis=0)[len(values) // 2])


def _bends(times: np.ndarray, series: np.ndarray, lag: int) -> np.ndarray:
    """How far each column typically is from the line between its neighbours."""
    lag = min(lag, (len(times) - 1) // 2)
    early, now, late = np.s_[: -2 * lag], np.s_[lag:-lag], np.s_[2 * lag :]
    along = ((times[now] - times[early]) / (times[late] - times[early]))[:, None]
    return _middle(np.abs(series[now] - series[early] * (1 - along) - series[late] * along))


def features(flight: Flight) -> np.ndarray:
    times, series = flight[:, 0] - flight[0, 0], flight[:, 1:7] - flight[0, 1:7]
    seconds = times[-1]
    # Orthonormal, so that the straight fit is the first two terms of the curved one.
    basis = np.linalg.qr(np.vander(times / seconds, 3, increasing=True))[0]
    terms = basis.T @ series
    straight = basis[:, :2] @ terms[:2]
    off_line, off_curve = series - straight, series - basis @ terms
    rates = np.abs(straight[-1] - straight[0]) / seconds
    speed = np.hypot(*rates[:2])
    lag = min(_PATH_LAG, len(times) - 1)
    steps = np.abs(series[lag:, :2] - series[:-lag, :2]) / (times[lag:] - times[:-lag])[:, None]
    pace = np.hypot(*steps.T)
    speeds = np.array([speed, pace.mean(), rates[1], steps[:, 1].mean(), pace.std()])
    strays = np.array([_middle(np.hypot(*off[:, :2].T)) for off in (off_line, off_curve)])
    width, height, _, contrast, clutter = _middle(flight[:, 4:])
    return np.concatenate(
        [
            [np.log(seconds), width, width - height, np.abs(flight[:, 6]).mean()],
            [contrast, clutter, rates[1] / (speed + 0.1), np.log(rates[2] + 0.003)],
            np.log(speeds + _SPEED_FLOOR),
            np.log(strays + 0.03),
            np.log(np.abs(off_line[:, 2:]).mean(0) + 0.01),
            *(np.log(_bends(times, series, lag) + _BEND_FLOORS) for lag in _BEND_LAGS),
        ]
    )
