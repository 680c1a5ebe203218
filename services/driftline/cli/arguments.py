"""Reading what people type as option values."""


def comma_separated(names: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in names.split(",") if name.strip())
