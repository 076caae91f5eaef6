"""Values added up over parts of the image. It imports no torch, so set metrics can use it."""

import numpy as np


def patches(shape: tuple[int, ...], grid: int) -> np.ndarray:
    """[H, W] int64 labels of `grid` x `grid` nearly equal patches, row by row. None is under a pixel wide."""
    height, width = shape[-2:]
    down, across = min(grid, height), min(grid, width)
    return (np.arange(height) * down // height)[:, None] * across + np.arange(width) * across // width


def sums(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The float64 sum of `values` under each label. Labels run from 0 without gaps."""
    return np.bincount(labels.ravel(), values.ravel())


def means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return sums(values, labels) / np.bincount(labels.ravel())
