"""Protobuf types for the tests, compiled by protoc."""

from importlib.resources import files
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message_factory import GetMessages
from google.type import date_pb2
from grpc_tools import protoc

from driftline.serdes.settings import ProtobufConfig


class Compiled:
    """A descriptor set of proto3 files, unless they say otherwise, in the package `shop`."""

    def __init__(self, folder: Path, imports=True, **sources: str) -> None:
        self.path = str(folder / "types.desc")
        for name, source in sources.items():
            syntax = "" if source.startswith("syntax") else 'syntax = "proto3";'
            (folder / f"{name}.proto").write_text(f"{syntax} {source} package shop;")
        paths = folder, files("grpc_tools") / "_proto", Path(date_pb2.__file__).parents[2]
        options = [f"--descriptor_set_out={self.path}", *["--include_imports"] * imports]
        names = [f"{name}.proto" for name in sources]
        assert protoc.main(["protoc", *(f"-I{path}" for path in paths), *options, *names]) == 0

    def message_class(self, name: str):
        described = FileDescriptorSet.FromString(Path(self.path).read_bytes())
        outer, *inner = name.split(".")
        found = GetMessages(described.file)[f"shop.{outer}"]
        for each in inner:
            found = getattr(found, each)
        return found

    def config(self, name: str) -> ProtobufConfig:
        return ProtobufConfig(descriptor_set=self.path, message=f"shop.{name}")
