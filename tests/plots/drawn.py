"""Reads back what a figure holds."""

import numpy as np


def artist(ax, label):
    """The one whose entry in the key starts with this."""
    handles, labels = ax.get_legend_handles_labels()
    (found,) = (handle for handle, text in zip(handles, labels, strict=True) if text.startswith(label))
    return found


def key(ax):
    return ax.get_legend_handles_labels()[1]


def points(collection):
    return np.asarray(collection.get_offsets())


def point_labels(ax):
    return [text.get_text() for text in ax.texts]


def one_line(label):
    return label.replace("\n", " ")
