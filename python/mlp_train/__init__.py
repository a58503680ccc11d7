"""Small neural networks as scikit-learn estimators, on a GPU or a CPU."""

from ._estimators import MLPClassifier, MLPRegressor, load
from ._library import DeviceError, version

__all__ = ["DeviceError", "MLPClassifier", "MLPRegressor", "load"]
__version__ = version()
