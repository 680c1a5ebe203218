"""Protobuf's message types, from a registry's schemas or from a descriptor set."""

import re
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from driftline.decoding.values import short_repr
from driftline.errors import ConfigError, suggestion
from driftline.serdes.fields import SchemaError

# Where a message type stands in its file: its index, after those of the types around it.
Indexes = tuple[int, ...]
# Google's descriptor of each.
MessageTypes = dict[Indexes, Any]

# Registries take these imports for granted, and list no reference for them.
_BUILT_IN = re.compile(r"(google/protobuf|google/type|confluent|confluent/types?)/\w+\.proto")
_ROOT = "(the schema)"


def registered_types(text: str, references: Mapping[str, str]) -> MessageTypes:
    """The types of a schema that a registry gave as a descriptor in Base64."""
    try:
        files = {
            name: FileDescriptorProto.FromString(b64decode(each, validate=True))
            for name, each in {**references, _ROOT: text}.items()
        }
    except (ValueError, TypeError, DecodeError):
        raise SchemaError(
            "the registry does not give Protobuf in serialized form, so set input.protobuf"
        ) from None
    return _types_in(_ROOT, files)


def described_type(path: str, message: str) -> MessageTypes:
    """The one type of that full name in a descriptor set."""
    where = f"The descriptor set {path}"
    try:
        files = {f.name: f for f in FileDescriptorSet.FromString(Path(path).read_bytes()).file}
        homes = {
            full_name: (name, indexes)
            for name, file in files.items()
            for indexes, full_name in _names(file.message_type, file.package).items()
        }
        if message not in homes:
            raise ConfigError(
                f"{where} has no message {short_repr(message)}. {suggestion(message, list(homes))}"
            )
        name, indexes = homes[message]
        return {indexes: _types_in(name, files)[indexes]}
    except OSError as error:
        raise ConfigError(f"{where} cannot be read: {error.strerror}.") from None
    except (DecodeError, SchemaError) as error:
        fault = error if isinstance(error, SchemaError) else "it is some other kind of file"
        raise ConfigError(
            f"{where} is not usable: {fault}. Make it with: protoc --include_imports "
            "--descriptor_set_out=FILE YOUR.proto"
        ) from None


def _types_in(root: str, files: Mapping[str, FileDescriptorProto]) -> MessageTypes:
    pool, added = DescriptorPool(), set[str]()

    def add(name: str) -> None:
        if name not in added:
            added.add(name)
            file = files[name] if name in files else _built_in(name)
            file.name = name
            for dependency in file.dependency:
                add(dependency)
            pool.Add(file)

    try:
        add(root)
        names = _names(files[root].message_type, files[root].package)
        return {indexes: pool.FindMessageTypeByName(name) for indexes, name in names.items()}
    except (TypeError, ValueError, KeyError, RecursionError):
        raise SchemaError("it is not a valid Protobuf schema") from None


def _built_in(name: str) -> FileDescriptorProto:
    if _BUILT_IN.fullmatch(name):
        package = "confluent_kafka.schema_registry." * name.startswith("confluent")
        with suppress(ImportError):
            module = import_module(f"{package}{name.removesuffix('.proto').replace('/', '.')}_pb2")
            return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    raise SchemaError(f"it imports {short_repr(name)}, which is missing")


def _names(messages: Any, scope: str, around: Indexes = ()) -> dict[Indexes, str]:
    names = {}
    for index, message in enumerate(messages):
        names[*around, index] = name = f"{scope}.{message.name}".lstrip(".")
        names |= _names(message.nested_type, name, (*around, index))
    return names
