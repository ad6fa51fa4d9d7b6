"""A run's curve and findings on TensorBoard, Weights & Biases or MLflow."""

from prefladder.tracking.trackers import Trackers

__all__ = ["Trackers"]
