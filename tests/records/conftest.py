from tests.consumer.conftest import pipeline

__all__ = ["pipeline"]
