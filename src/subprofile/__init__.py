"""FDG-PET classification studies across hospitals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from subprofile.methods.estimators import GMLVQ, SSMPCA
    from subprofile.model.predict import Predictor

__all__ = ["GMLVQ", "SSMPCA", "Predictor"]

_HOMES = {
    "GMLVQ": "methods.estimators",
    "SSMPCA": "methods.estimators",
    "Predictor": "model.predict",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` and `predict` do not pay for scikit-learn and Numba.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
