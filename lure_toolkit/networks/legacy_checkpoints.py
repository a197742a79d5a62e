"""Checkpoints in torch's format from before release 1.6, which torch cannot read safely.

Such a file is five pickles (a magic number, a version, facts about the machine, the content and a
list of keys), and then the length and the bytes of the storage for each key.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import torch

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_STORAGES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


class _View(NamedTuple):
    """Where a tensor lies in the storage with this key."""

    key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    """Builds only plain containers and `_View` records, so the file can call nothing else."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, encoding="utf-8")
        self.dtypes: dict[str, torch.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda *arguments: _View(*arguments[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda view, *_: view
            case "torch" | "torch.cuda", _ if name in _STORAGES:
                return _STORAGES[name]
        raise pickle.UnpicklingError(f"{module}.{name} is not part of a tensor")

    def persistent_load(self, pid: Any) -> str:
        kind, dtype, key, _device, _length, part = pid
        if kind != "storage" or part is not None:
            raise pickle.UnpicklingError(f"{kind} is not a whole storage")
        self.dtypes[key] = dtype
        return key


def read_legacy_checkpoint(path: Path) -> Any:
    """Return the content of the file, with its tensors on the CPU. No code is run."""
    with path.open("rb") as file:
        if file.peek(1)[:1] != pickle.PROTO or _Unpickler(file).load() != _MAGIC_NUMBER:
            raise ValueError("it is no checkpoint")
        _version, machine = (_Unpickler(file).load() for _ in range(2))
        if not machine["little_endian"]:
            raise ValueError("it was written on a big-endian machine")
        content = (unpickler := _Unpickler(file)).load()
        storages = {}
        for key in _Unpickler(file).load():
            dtype = unpickler.dtypes[key]
            size = int.from_bytes(file.read(8), "little") * dtype.itemsize
            if file.tell() + size > path.stat().st_size:
                raise EOFError
            stored = bytearray(file.read(size))
            storages[key] = torch.frombuffer(stored, dtype=dtype) if size else torch.empty(0)
    return _with_tensors(content, storages)


def _with_tensors(content: Any, storages: dict[str, torch.Tensor]) -> Any:
    if isinstance(content, _View):  # as_strided refuses a view that leaves its storage
        return storages[content.key].as_strided(content.shape, content.strides, content.offset)
    if isinstance(content, dict):
        return {name: _with_tensors(value, storages) for name, value in content.items()}
    return content
