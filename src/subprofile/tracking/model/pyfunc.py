"""A portable model as an MLflow pyfunc, in the storage format that MLflow documents.

MLflow's own `save_model` takes seconds to import, and notes the user's paths in the model. A test
holds these files to what it writes.
"""

import io
import json
import platform
from importlib.metadata import version
from pathlib import Path

from ruamel.yaml import YAML

from subprofile.model.folder import checksum, model_of
from subprofile.model.predict import Predictor

# Where the portable folder is within the pyfunc.
PORTABLE = "artifacts/model"
_ENTRY = Path(__file__).with_name("pyfunc_entry.py")
# The package travels with the model. On an index, its name may be somebody else's.
_REQUIREMENTS = (
    "mlflow", "numpy", "pandas", "scipy", "nibabel", "isal", "deflate", "pydantic",
    "charset-normalizer", "python-calamine",
)  # fmt: skip
_TYPES = {str: "string", bool: "boolean", float: "double"}


def pyfunc_files(files: dict[str, bytes]) -> dict[str, bytes]:
    """The pyfunc of the model with these files: contents by relative path."""
    portable = {f"{PORTABLE}/{name}": content for name, content in files.items()}
    # MLmodel comes last, since a pyfunc that has it counts as whole.
    return portable | _code() | _environments() | {"MLmodel": _description(files)}


def _code() -> dict[str, bytes]:
    package = _ENTRY.parents[2]
    files = {
        f"code/subprofile/{path.relative_to(package).as_posix()}": path.read_bytes()
        for path in package.rglob("*")
        if "__pycache__" not in path.parts and path.is_file()
    }
    return files | {_ENTRY.name: _ENTRY.read_bytes()}


def _environments() -> dict[str, bytes]:
    python, pinned = platform.python_version(), [f"{n}=={version(n)}" for n in _REQUIREMENTS]
    conda = {
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", "pip", {"pip": pinned}],
        "name": "mlflow-env",
    }
    virtual = {
        "python": python,
        "build_dependencies": ["pip", "setuptools", "wheel"],
        "dependencies": ["-r requirements.txt"],
    }
    return {
        "conda.yaml": _yaml(conda),
        "python_env.yaml": _yaml(virtual),
        "requirements.txt": "\n".join(pinned).encode(),
    }


def _description(files: dict[str, bytes]) -> bytes:
    predictor = Predictor(model_of(files))
    flavor = {
        "artifacts": {"model": {"path": PORTABLE, "uri": PORTABLE}},
        "code": "code",
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        "loader_module": "mlflow.pyfunc.loaders.code_model",
        "model_code_path": _ENTRY.name,
        "python_version": platform.python_version(),
        "streamable": False,
    }
    return _yaml(
        {
            "flavors": {"python_function": flavor},
            "metadata": {"simulated": predictor.model.simulated},
            "mlflow_version": version("mlflow"),
            "model_uuid": checksum(files)[:32],
            "signature": _signature(predictor),
        }
    )


def _signature(predictor: Predictor) -> dict[str, str]:
    required = dict.fromkeys(predictor.model.columns, "double") or {"scan": "binary"}
    # An age may be a whole number or not, and MLflow converts neither to the other.
    optional = {"age": "any", "sex": "string", "center": "string"}
    inputs = [_column(name, kind, True) for name, kind in required.items()]
    inputs += [_column(n, kind, False) for n, kind in optional.items() if n not in required]
    outputs = [_column(name, _TYPES[kind], True) for name, kind in predictor.columns.items()]
    return {"inputs": json.dumps(inputs), "outputs": json.dumps(outputs)}


def _column(name: str, kind: str, required: bool) -> dict[str, object]:
    return {"type": kind, "name": name, "required": required}


def _yaml(record: object) -> bytes:
    YAML().dump(record, content := io.BytesIO())
    return content.getvalue()
