"""Seeded labels and predictions with the awkward cases in them."""

import numpy as np


def runs(*pairs):
    """runs((0, 3), (1, 2)) is 0, 0, 0, 1, 1."""
    phases, seconds = zip(*pairs, strict=True)
    return np.repeat(phases, seconds)


def random_videos(seed, num_phases, count):
    """Labels and predictions in which some phases are absent or never predicted."""
    rng = np.random.default_rng(seed)
    labels, predictions = {}, {}
    for video in range(count):
        present, guessed = (rng.integers(num_phases, size=num_phases) for _ in range(2))
        truth = np.repeat(rng.choice(present, 6), rng.integers(1, 30, 6))
        guess = np.roll(truth, rng.integers(-4, 5))
        for start in rng.integers(len(truth), size=rng.integers(8)):
            guess[start : start + rng.integers(1, 12)] = rng.choice(guessed)
        if rng.random() < 0.3:
            guess[guess == present[0]] = guessed[0]
        labels[f"v{video}"], predictions[f"v{video}"] = truth, guess
    return labels, predictions


def names(num_phases):
    return [f"p{phase}" for phase in range(num_phases)]
