"""A file that is no ONNX model is named for what it is."""

import bz2
import gzip
import io
import json
import pickle
import tarfile
import zipfile

import onnx
import pytest

from dtypecheck import UsageError
from dtypecheck.models.loading.reading import read_model

NEG = "g (float[2] x) => (float[2] y) { y = Neg(x) }"
HEADER = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode().ljust(264)


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, "content")
    return buffer.getvalue()


CONTENTS = {
    "ORT format": b"\x14\0\0\0ORTM\0\0\x0a\0",
    "TensorFlow Lite": b"\x1c\0\0\0TFL3\x14\0",
    "GGUF": b"GGUF\x03\0\0\0",
    "safetensors": len(HEADER).to_bytes(8, "little") + HEADER + bytes(4),
    "PyTorch": zipped("model/data.pkl"),
    "zip archive": zipped("model.onnx"),
    "tar archive": tarfile.TarInfo("model.onnx").tobuf(),
    "compressed": gzip.compress(b"model", mtime=0),
    "compressed file": bz2.compress(b"model"),
    "pickle": pickle.dumps({"w": 1}),
    "web page": b"<!DOCTYPE html><script>x => x</script>",
    "OpenVINO": b'<?xml version="1.0"?>\n<net name="model" version="11">',
    "git-annex": b"/annex/objects/SHA256E-s100--0.onnx\n",
}


@pytest.mark.parametrize("words", CONTENTS)
def test_the_content_tells_whatever_the_name(tmp_path, words):
    (path := tmp_path / "model.onnx").write_bytes(CONTENTS[words])
    with pytest.raises(UsageError, match=f"{words}.*does not read"):
        read_model(path)


@pytest.mark.parametrize(("form", "words"), [("json", "JSON encoding"), ("textproto", "text format")])
def test_onnxs_other_encodings(save, form, words):
    onnx.save(onnx.load(path := save(NEG)), path, form)
    with pytest.raises(UsageError, match=words):
        read_model(path)


def test_a_folder_of_another_format(tmp_path):
    (tmp_path / "model.ort").write_bytes(CONTENTS["ORT format"])
    with pytest.raises(UsageError, match="ORT format"):
        read_model(tmp_path)


def test_a_model_is_read_whatever_it_resembles(save):
    model = onnx.load(path := save(NEG, "model.ort"))
    model.producer_name = "TFL3"
    path.write_bytes(model.SerializeToString())
    assert path.read_bytes()[4:8] == b"TFL3" and read_model(path).model == model


def test_external_data_that_git_has_not_fetched(save):
    model = onnx.load(path := save(NEG))
    tensor = model.graph.initializer.add(name="w", data_type=1, dims=[2], data_location=1)
    tensor.external_data.add(key="location", value="w.bin")
    path.write_bytes(model.SerializeToString())
    path.with_name("w.bin").write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(UsageError, match="of tensor 'w' is a Git LFS pointer"):
        read_model(path)
