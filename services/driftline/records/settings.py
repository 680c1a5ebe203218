"""The base of every config model, and validation errors in the user's terms."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from driftline.errors import ConfigError, DriftlineError

AnyModel = TypeVar("AnyModel", bound=BaseModel)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def validated(
    model: type[AnyModel], data: object, where: str, error: type[DriftlineError] = ConfigError
) -> AnyModel:
    """Build `model` from `data`. The error names keys but never values, which may be secret."""
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        faults = []
        for fault in invalid.errors()[:5]:
            key = ".".join(map(str, fault["loc"]))
            unknown = fault["type"] == "extra_forbidden"
            message = "unknown key" if unknown else fault["msg"].removeprefix("Value error, ")
            faults.append(f"{key}: {message}" if key else message)
        raise error(f"{where}: {'; '.join(faults)}") from None
