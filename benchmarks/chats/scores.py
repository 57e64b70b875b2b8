"""Figures for a value given to each run."""

from math import comb

import numpy as np


def auc(values: np.ndarray, ratings: np.ndarray, tasks: np.ndarray) -> float:
    """The chance that a task's better run has the higher value, averaged over the tasks. Ties count half."""
    chances = []
    for task in np.unique(tasks):
        own = tasks == task
        gaps = np.subtract.outer(values[own], values[own])[np.subtract.outer(ratings[own], ratings[own]) > 0]
        if gaps.size:
            chances.append((np.sign(gaps.round(9)).mean() + 1) / 2)
    return float(np.mean(chances)) if chances else np.nan


def best_of_four(values: np.ndarray, ratings: np.ndarray, tasks: np.ndarray) -> float:
    """The points of rating gained by keeping the highest value among any four runs of a task."""
    gains = []
    for task in np.unique(tasks):
        own, rated = values[tasks == task].round(9), ratings[tasks == task]
        if len(own) >= 4:
            # Runs with equal values share their chances, so that the file's order decides nothing.
            odds = [(comb((own <= v).sum(), 4) - comb((own < v).sum(), 4)) / (own == v).sum() for v in own]
            gains.append(np.average(rated, weights=odds) - rated.mean())
    return 100 * float(np.mean(gains)) if gains else np.nan


def means_by(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    codes = np.unique(groups, return_inverse=True)[1]
    return (np.bincount(codes, values) / np.bincount(codes))[codes]
