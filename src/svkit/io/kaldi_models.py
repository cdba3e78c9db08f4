"""Kaldi's model files, binary and text: GMMs, i-vector extractors, PLDA, and plain matrices.

A model is read from a Path, or from a string as Kaldi's tools take it: `-`, `command |`, `file` or
`file:offset`. It is written likewise.
"""

from collections.abc import Callable
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError
from svkit.io import kaldi_objects as objects
from svkit.io.kaldi_objects import FormatError
from svkit.io.specifiers import open_input, open_output

type Kind = Literal["dubm", "ubm", "ie", "plda", "matrix"]
"""What a file holds. Its arrays are float64, but for the two large ones of an extractor:

- dubm: weights (gauss,), means and variances (gauss, dim);
- ubm: weights, means, and covariances (gauss, dim, dim);
- ie: weights, projections M (gauss, dim, rank), precisions (gauss, dim, dim), and the prior mean of
  the first factor;
- plda: mean, transform and psi; see `read_plda`;
- matrix: one matrix or vector, of the type that the file has.
"""

_NAMES: dict[Kind, str] = {
    "dubm": "diagonal GMM",
    "ubm": "full-covariance GMM",
    "ie": "i-vector extractor",
    "plda": "PLDA model",
    "matrix": "matrix or vector",
}
_FIRST_TOKENS: dict[str, Kind] = {
    "<DiagGMM>": "dubm",
    "<DiagGMMBegin>": "dubm",
    "<FullGMM>": "ubm",
    "<FullGMMBegin>": "ubm",
    "<IvectorExtractor>": "ie",
    "<Plda>": "plda",
}
_BEFORE_TEXT = b" \t\r\n\xef\xbb\xbf"  # White space, and a byte-order mark.


def read_model(
    name: str | Path, *kinds: Kind, allow_commands: bool = False
) -> tuple[Kind, tuple[Array, ...]]:
    """Return the kind and the arrays of a model that is one of `kinds`, by default any."""
    wanted = " or ".join(_NAMES[kind] for kind in kinds) or "model"
    with open_input(name, allow_commands) as file:
        try:
            reader = _Reader(file)
            kind = reader.kind()
            if not kinds or kind in kinds:
                return kind, _PARSERS[kind](reader)
            fault = f"is not a Kaldi {wanted}, but a Kaldi {_NAMES[kind]}; "
            is_convertible = kind == "ubm" and "dubm" in kinds
            fault += "use svkit copy-model --diagonal" if is_convertible else "check the arguments"
        except FormatError as error:
            fault = f"is damaged, or is not a Kaldi {wanted}: {error}; make it again"
    # Raised only here, so that a command that failed is reported with its own message.
    raise SvkitError(f"{name} {fault}")


def write_model(
    name: str | Path, kind: Kind, *arrays: Array, binary: bool = True, allow_commands: bool = False
) -> None:
    """Write what `read_model` returns. GMMs and extractors are stored as float32."""
    with open_output(name, allow_commands) as file:
        file.write(objects.BINARY if binary else b"")
        for part in _LAYOUTS[kind](*arrays):
            if isinstance(part, str):
                file.write(f"{part} ".encode())
            elif not isinstance(part, np.ndarray):
                objects.write_number(file, part, binary)
            elif part.ndim == 3:
                for matrix in part:
                    objects.write_symmetric(file, matrix, binary)
            else:
                objects.write_array(file, part, binary)
        file.write(b"" if binary or kind == "matrix" else b"\n")


def read_dubm(path: Path) -> tuple[Array, ...]:
    """Return float64 weights (num_gauss,), means and variances (num_gauss, dim)."""
    return read_model(Path(path), "dubm")[1]


def write_dubm(
    path: Path, weights: Array, means: Array, variances: Array, *, binary: bool = True
) -> None:
    """Replace `path` with the model; Kaldi's format holds float32."""
    write_model(Path(path), "dubm", *_doubles(weights, means, variances), binary=binary)


def read_plda(path: Path) -> tuple[Array, ...]:
    """Return float64 mean (dim,), transform (dim, dim) and psi (dim,).

    `transform @ (x - mean)` has covariance I within speakers and diag(psi) between them.
    """
    return read_model(Path(path), "plda")[1]


def write_plda(
    path: Path, mean: Array, transform: Array, psi: Array, *, binary: bool = True
) -> None:
    """Replace `path` with the model, as float64."""
    write_model(Path(path), "plda", *_doubles(mean, transform, psi), binary=binary)


def read_array(name: str | Path, ndim: int, *, allow_commands: bool = False) -> Array:
    """Return the finite float64 vector (`ndim` 1) or matrix (2) in a file such as `mean.vec`."""
    (array,) = read_model(name, "matrix", allow_commands=allow_commands)[1]
    array = np.atleast_2d(array).astype(np.float64)
    if not array.size or not np.isfinite(array).all():
        raise SvkitError(f"{name} is empty, or holds a NaN or an infinity; make it again")
    if ndim == 1 and len(array) > 1:
        raise SvkitError(f"{name} is a matrix, not a vector; check the arguments")
    return array[0] if ndim == 1 else array


class _Reader:
    """Reads the parts of a model in turn, and raises FormatError for what cannot be one."""

    def __init__(self, file: BufferedReader) -> None:
        self.file = file
        self.binary = objects.read_binary_mark(file)

    def kind(self) -> Kind:
        while not self.binary and (ahead := self.file.peek(1)[:1]) and ahead in _BEFORE_TEXT:
            self.file.read(1)
        if self.file.peek(1)[:1] in (b"[", b"F", b"D", b"C"):
            return "matrix"
        return _FIRST_TOKENS[self.expect(*_FIRST_TOKENS, what="a model's name")]

    def expect(self, *tokens: str, what: str = "") -> str:
        token = objects.read_token(self.file).decode(errors="replace")
        if token not in tokens:
            found = repr(token[:30]) if token else "the end of the file"
            raise FormatError(f"found {found} where {what or tokens[0]} should be")
        return token

    def anything(self) -> Array:
        return objects.read_array(self.file, self.binary, np.float64)

    def array(self, name: str, *shape: int | None) -> Array:
        """Return the next array; None in `shape` stands for any size."""
        return _checked(self.anything(), name, shape).astype(np.float64)

    def weights(self) -> Array:
        weights = self.array("weights", None)
        if weights.min() < 0 or weights.max() > 1.01 or abs(weights.sum() - 1) > 0.01:
            raise FormatError("the weights are not shares that add up to 1")
        return weights

    def weights_of_gmm(self) -> Array:
        if self.expect("<GCONSTS>", "<WEIGHTS>") == "<GCONSTS>":
            self.anything()  # They follow from the rest.
            self.expect("<WEIGHTS>")
        return self.weights()

    def precisions(self, count: int, dim: int) -> Array:
        matrices = (objects.read_symmetric(self.file, self.binary) for _ in range(count))
        return np.stack([_checked(each, "inverse covariances", (dim, dim)) for each in matrices])


def _checked(array: Array, name: str, shape: tuple[int | None, ...]) -> Array:
    fits = all(size in (None, found) for size, found in zip(shape, array.shape, strict=False))
    if array.ndim != len(shape) or not fits or not array.size:
        raise FormatError(f"the {name} cannot have the shape {array.shape}")
    if not np.abs(array).max() < 1e38:
        raise FormatError(f"there is a NaN or an infinity in the {name}")
    return array


def _require_positive(precisions: Array) -> None:
    try:
        np.linalg.cholesky(precisions)
    except np.linalg.LinAlgError:
        raise FormatError("a covariance is not positive definite") from None


def _parse_dubm(model: _Reader) -> tuple[Array, ...]:
    weights = model.weights_of_gmm()
    model.expect("<MEANS_INVVARS>")
    scaled_means = model.array("means", len(weights), None)
    model.expect("<INV_VARS>")
    precisions = model.array("inverse variances", *scaled_means.shape)
    model.expect("</DiagGMM>", "<DiagGMMEnd>")
    if precisions.min() < 1e-38:
        raise FormatError("a variance is not positive and finite")
    return weights, scaled_means / precisions, 1 / precisions


def _parse_ubm(model: _Reader) -> tuple[Array, ...]:
    weights = model.weights_of_gmm()
    model.expect("<MEANS_INVCOVARS>")
    scaled_means = model.array("means", len(weights), None)
    model.expect("<INV_COVARS>")
    precisions = model.precisions(*scaled_means.shape).astype(np.float64)
    model.expect("</FullGMM>", "<FullGMMEnd>")
    _require_positive(precisions)
    covariances = np.linalg.inv(precisions)
    return weights, (covariances @ scaled_means[:, :, None])[:, :, 0], covariances


def _parse_ie(model: _Reader) -> tuple[Array, ...]:
    model.expect("<w>")
    if model.anything().size:
        raise FormatError("it was made with --use-weights=true, which svkit does not support")
    model.expect("<w_vec>")
    weights = model.weights()
    model.expect("<M>")
    if objects.read_number(model.file, model.binary, int) != len(weights):
        raise FormatError("the numbers of weights and of projections disagree")
    first = model.array("projections", None, None)
    rest = (_checked(model.anything(), "projections", first.shape) for _ in weights[1:])
    projections = np.stack([each.astype(np.float32) for each in chain([first], rest)])
    model.expect("<SigmaInv>")
    precisions = model.precisions(len(weights), len(first))
    model.expect("<IvectorOffset>")
    offset = _checked(np.array(objects.read_number(model.file, model.binary, float)), "offset", ())
    model.expect("</IvectorExtractor>")
    _require_positive(precisions)
    return weights, projections, precisions, offset


def _parse_plda(model: _Reader) -> tuple[Array, ...]:
    mean = model.array("mean", None)
    transform = model.array("transform", None, len(mean))
    psi = model.array("psi", len(transform))
    model.expect("</Plda>")
    if psi.min() < 0:
        raise FormatError("a variance in psi is negative")
    return mean, transform, psi


def _doubles(*arrays: Array) -> list[Array]:
    return [np.asarray(array, np.float64) for array in arrays]


def _start_of_gmm(weights: Array, log_volumes: Array, distances: Array) -> list[Any]:
    """Return the constants and the weights; `distances` are each mean's from 0, squared."""
    with np.errstate(divide="ignore"):
        constants = np.log(weights) - 0.5 * (log_volumes + distances)
    return ["<GCONSTS>", constants.astype("f"), "<WEIGHTS>", weights.astype("f")]


def _lay_out_dubm(weights: Array, means: Array, variances: Array) -> list[Any]:
    log_volumes, scaled = np.log(2 * np.pi * variances).sum(axis=1), means / variances
    start = _start_of_gmm(weights, log_volumes, np.vecdot(means, scaled))
    rest = ["<MEANS_INVVARS>", scaled.astype("f"), "<INV_VARS>", (1 / variances).astype("f")]
    return ["<DiagGMM>", *start, *rest, "</DiagGMM>"]


def _lay_out_ubm(weights: Array, means: Array, covariances: Array) -> list[Any]:
    precisions = np.linalg.inv(covariances)
    scaled = np.vecdot(precisions, means[:, None])
    log_volumes = np.linalg.slogdet(2 * np.pi * covariances)[1]
    start = _start_of_gmm(weights, log_volumes, np.vecdot(means, scaled))
    rest = ["<MEANS_INVCOVARS>", scaled.astype("f"), "<INV_COVARS>", precisions]
    return ["<FullGMM>", *start, *rest, "</FullGMM>"]


def _lay_out_ie(weights: Array, projections: Array, precisions: Array, offset: Array) -> list[Any]:
    start = ["<IvectorExtractor>", "<w>", np.empty((0, 0)), "<w_vec>", weights, "<M>", len(weights)]
    end = ["<SigmaInv>", precisions, "<IvectorOffset>", float(offset), "</IvectorExtractor>"]
    return [*start, *projections, *end]


_PARSERS: dict[Kind, Callable[[_Reader], tuple[Array, ...]]] = {
    "dubm": _parse_dubm,
    "ubm": _parse_ubm,
    "ie": _parse_ie,
    "plda": _parse_plda,
    "matrix": lambda model: (model.anything(),),
}
_LAYOUTS: dict[Kind, Callable[..., list[Any]]] = {
    "dubm": _lay_out_dubm,
    "ubm": _lay_out_ubm,
    "ie": _lay_out_ie,
    "plda": lambda *arrays: ["<Plda>", *arrays, "</Plda>"],
    "matrix": lambda array: [array],
}
