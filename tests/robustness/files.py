"""Writes ONNX, .npy and .stp files byte by byte, so that they can be wrong in ways that no library allows."""

import json
import math
import struct
import zlib

FLOAT, UINT8, INT8, INT64 = 1, 2, 3, 7


def varint(value):
    value &= (1 << 64) - 1
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def field(number, *values):
    """A field of a Protocol Buffers message, once for each value."""
    encoded = bytearray()
    for value in values:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        elif isinstance(value, float):
            encoded += varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            contents = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(contents)) + contents
    return bytes(encoded)


def attribute(name, value):
    number, kind = {float: (2, 1), int: (3, 2), str: (4, 3), list: (8, 7)}[type(value)]
    return field(1, name) + field(20, kind) + field(number, *(value if isinstance(value, list) else [value]))


class Model:
    """An ONNX model. Its nth node, from 1, and that node's output are both named as in "Conv3"."""

    def __init__(self):
        self.graph = bytearray()
        self.nodes = 0
        self.constants = 0

    def input(self, *shape, kind=FLOAT, name="x"):
        dimensions = field(1, *(field(1, extent) for extent in shape))
        self.graph += field(11, field(1, name) + field(2, field(1, field(1, kind) + field(2, dimensions))))
        return name

    def tensor(self, shape, kind, contents):
        self.constants += 1
        name = f"constant{self.constants}"
        self.graph += field(5, field(1, *shape) + field(2, kind) + field(8, name) + contents)
        return name

    def weights(self, *shape, value=0.5):
        return self.tensor(shape, FLOAT, field(9, struct.pack("<f", value) * math.prod(shape)))

    def integers(self, *values):
        return self.tensor([len(values)], INT64, field(7, *values))

    def external(self, shape, location):
        return self.tensor(shape, FLOAT, field(13, field(1, "location") + field(2, location)) + field(14, 1))

    def node(self, op, *inputs, **attributes):
        self.nodes += 1
        name = f"{op}{self.nodes}"
        described = field(5, *(attribute(key, value) for key, value in attributes.items()))
        self.graph += field(1, field(1, *inputs) + field(2, name) + field(3, name) + field(4, op) + described)
        return name

    def file(self, *outputs):
        graph = bytes(self.graph) + field(12, *(field(1, name) for name in outputs))
        return field(1, 8) + field(8, field(2, 19)) + field(7, graph)


def npy(shape, values, description="<f4", fortran_order=False):
    """`values` are in the file's order."""
    header = repr({"descr": description, "fortran_order": fortran_order, "shape": tuple(shape)}).encode()
    code = {"f2": "e", "f4": "f", "f8": "d"}[description[1:]]
    data = struct.pack(f"{description[0]}{len(values)}{code}", *values)
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header) + 1) + header + b"\n" + data


def npy_floats(file):
    data = file[10 + struct.unpack_from("<H", file, 8)[0] :]
    return list(struct.unpack(f"<{len(data) // 4}f", data))


def edited_program(file, edit):
    """A .stp file whose header `edit` has changed, with its sizes and its checksum put right."""
    (length,) = struct.unpack_from("<Q", file, 24)
    header = json.loads(file[32 : 32 + length])
    edit(header)
    text, sections = json.dumps(header).encode(), file[32 + length :]
    checked = struct.pack("<QQ", 32 + len(text) + len(sections), len(text)) + text + sections
    return file[:12] + struct.pack("<I", zlib.crc32(checked)) + checked
