"""Writes TFLite Support's metadata, and the zip files that hold labels and bundles."""

import io
import zipfile

import flatbuffers
import numpy as np
from tflite_files import Net, i32, table


def zipped(files, start=b"", compression=zipfile.ZIP_STORED):
    """An archive that is appended to `start`."""
    content = io.BytesIO(start)
    with zipfile.ZipFile(content, "a", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def _write(builder, value):
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        items = [_write(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    inner = {
        slot: _write(builder, x) for slot, x in value.items() if not isinstance(x, int | float)
    }
    builder.StartObject(max(value, default=0) + 1)
    for slot, field in value.items():
        if slot in inner:
            builder.PrependUOffsetTRelativeSlot(slot, inner[slot], 0)
        else:
            (builder.PrependFloat32Slot if isinstance(field, float) else builder.PrependUint8Slot)(
                slot, field, 0
            )
    return builder.EndObject()


def flat_buffer(root):
    """A table is a dict from slots to fields, where an int is a byte."""
    builder = flatbuffers.Builder()
    builder.Finish(_write(builder, root))
    return bytes(builder.Output())


def described(net, outputs, labels, mean=(127.5,), std=(127.5,), custom=None, **archive):
    """`outputs` are tables of TensorMetadata, and the last gets the labels."""
    picture = {0: "image", 4: [{0: 1, 1: {0: np.float32(mean), 1: np.float32(std)}}]}
    files = [{0: "labels.txt", 2: 2}, {0: "labels_fr.txt", 2: 2}]
    subgraph = {2: [picture], 3: [*outputs[:-1], outputs[-1] | {6: files}]}
    subgraph[9] = [
        {0: name, 1: np.frombuffer(flat_buffer(x), np.uint8)} for name, x in (custom or {}).items()
    ]
    buffer = net.buffer(flat_buffer({0: "A model", 3: [subgraph]}))
    net.model.metadata = [table("Metadata", name="TFLITE_METADATA", buffer=buffer)]
    return zipped({"labels.txt": labels, "labels_fr.txt": "un\n"}, net.content(), **archive)


def colour_means(dtype=np.float32):
    """Its three scores are the means of the three channels, from -1 to 1."""
    net = Net()
    q = {np.float32: None, np.uint8: (1 / 128, 128), np.int8: (1 / 128, 0)}[dtype]
    picture = net.input(np.zeros((1, 8, 8, 3), dtype), q)
    net.op("MEAN", [picture, i32(1, 2)], table("ReducerOptions"), shape=(1, 3), dtype=dtype, q=q)
    return net


def classifier(dtype=np.float32, **options):
    return described(colour_means(dtype), [{0: "scores"}], "red\r\ngreen\r\nblue\r\n", **options)
