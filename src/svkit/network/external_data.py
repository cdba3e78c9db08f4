"""Weights that an ONNX file keeps in other files, such as PyTorch's `NAME.onnx.data`."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from svkit.errors import SvkitError
from svkit.network.options import NetworkOptions, one_line
from svkit.network.source import Source, fetch_file

_MAX_GRAPH_BYTES = 2**31 - 1  # The limit of a protobuf message.


def list_weight_files(source: Source, options: NetworkOptions) -> list[Path]:
    """Return the network's external weight files, downloading those that are on the hub."""
    if not (model := _load_if_external(source.path)):
        return []
    locations = {_get_byte_range(tensor)[0] for tensor in _list_external_tensors(model)}
    return [_resolve_location(source, options, location) for location in sorted(locations)]


def read_whole_graph(source: Source, options: NetworkOptions) -> bytes:
    """Return the serialised network with all of its weights inline."""
    if not (model := _load_if_external(source.path)):
        return source.path.read_bytes()
    paths: dict[str, Path] = {}
    total_bytes = source.path.stat().st_size
    for tensor in _list_external_tensors(model):
        location, offset, length = _get_byte_range(tensor)
        path = paths[location] = paths.get(location) or _resolve_location(source, options, location)
        available_bytes = path.stat().st_size - offset
        length = available_bytes if length is None else length
        if not 0 <= length <= available_bytes:
            raise SvkitError(
                f"{path} ends before the weights {tensor.name}; copy or export it again"
            )
        if (total_bytes := total_bytes + length) > _MAX_GRAPH_BYTES:
            raise SvkitError(
                f"the network {source.path} has over 2 GB of weights; use a smaller one"
            )
        with path.open("rb") as file:
            file.seek(offset)
            tensor.raw_data = file.read(length)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    return model.SerializeToString()


def _load_if_external(path: Path) -> Any:
    """Return the ModelProto without external weights, or None if it can have none."""
    if not path.stat().st_size:
        return None
    # Every external tensor has this key. The search spares most runs the import of onnx.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find(b"location") < 0:
            return None
    import onnx
    from google.protobuf.message import DecodeError

    try:
        return onnx.load_from_string(path.read_bytes())
    except DecodeError as error:
        raise SvkitError(
            f"the network {path} cannot be loaded ({one_line(error)}); copy or export it again"
        ) from error


def _list_external_tensors(message: Any) -> Iterator[Any]:
    """Yield the external TensorProtos in `message`: initialisers, constants and subgraphs."""
    if message.DESCRIPTOR.name == "TensorProto":
        if message.data_location == message.EXTERNAL:
            yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for child in value if field.is_repeated else [value]:
                yield from _list_external_tensors(child)


def _get_byte_range(tensor: Any) -> tuple[str, int, int | None]:
    """Return an external tensor's file name, byte offset and byte length (None for the rest)."""
    from onnx.external_data_helper import ExternalDataInfo

    try:
        info = ExternalDataInfo(tensor)
    except ValueError as error:
        raise SvkitError(f"the network is damaged ({one_line(error)}); export it again") from error
    return info.location, info.offset or 0, info.length


def _resolve_location(source: Source, options: NetworkOptions, location: str) -> Path:
    """Return the weight file `location`, which must be in the network's own directory."""
    path = source.path.parent / location
    # In the hub's cache, both files are links into one directory of blobs.
    directories = source.path.parent.resolve(), source.path.resolve().parent
    if ".." in Path(location).parts or not (
        (source.commit and not Path(location).is_absolute())
        or any(map(path.resolve().is_relative_to, directories))
    ):
        raise SvkitError(
            f"the network {source.path} names the weight file {location}, which is outside its "
            "directory; export it with its weights beside it"
        )
    if source.commit:
        return fetch_file(options.model, str(Path(options.file).parent / location), source.commit)
    if not path.is_file():
        raise SvkitError(
            f"the network {source.path} keeps its weights in {path}, which is missing; "
            "copy both files into one directory"
        )
    return path
