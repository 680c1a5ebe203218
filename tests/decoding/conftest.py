from tests.serdes.conftest import deployment, registry

__all__ = ["deployment", "registry"]
