"""Reading a topic's sample as the service will, to find what a config would reject."""

from collections import Counter

from driftline.consumer.config import ServiceConfig
from driftline.decoding.events import Decoder, Reject
from driftline.decoding.values import short_repr
from driftline.init.topic_sample import TopicSample

# No feature is worth leaving more of the events than this without a prediction.
_MOST_REJECTED = 0.05


def rehearse(config: ServiceConfig, events: TopicSample) -> list[Reject]:
    decoder = Decoder(
        config.to_schema(),
        config.input.id,
        key_format=config.input.key_format,
        time_field=config.input.time,
    )
    return decoder.decode(events.bodies, events.keys).rejects


def costly_features(config: ServiceConfig, events: TopicSample, rejects: list[Reject]) -> list[str]:
    def blamed(name: str) -> int:
        blame = f"{short_repr(name)}: "
        return sum(reject.detail.startswith(blame) for reject in rejects)

    return [name for name in config.features if blamed(name) > _MOST_REJECTED * len(events.bodies)]


def rejection_warning(config: ServiceConfig, events: TopicSample, rejects: list[Reject]) -> str:
    detail, _ = Counter(reject.detail for reject in rejects).most_common(1)[0]
    return (
        f"`serve` would send {len(rejects):,} of these {len(events.bodies):,} records to "
        f"{config.topic('rejected')}. Most often, {detail}."
    )
