"""What has become of late labels and their events. Importing this loads no kernel."""

from dataclasses import dataclass
from typing import Literal

Problem = Literal["one_class", "none_joined", "silent", "sampling"]

ADVICE: dict[Problem, str] = {
    "one_class": "Labels are of one class only, so the model will answer nothing else. If only "
    "that class is ever reported, set labels.default to the other and labels.wait to how long a "
    "report can take.",
    "none_joined": "No label has found its event. Check that labels.id and input.id name the same "
    "id, and that labels.wait and labels.max_pending allow for the delay.",
    "silent": "Labels have stopped coming, or no longer find their events. Silence does not count "
    "as labels.default meanwhile, so the model keeps what it knows and learns nothing. Mend the "
    "labels, or if there really are none, run `driftline model accept-silence`.",
    "sampling": "More events are waiting for labels than labels.max_pending allows, so the model "
    "learns from a sample chosen by id. Raise it, or shorten labels.wait.",
}


@dataclass(frozen=True, slots=True)
class JoinStatus:
    """The label join's sizes, counts and problems."""

    pending_events: int
    early_labels: int
    sampled_share: float  # of new events, that are kept to wait
    stray_times: int  # records, ever, whose time proved to be in the future
    labels: dict[str, int]  # ever, by outcome
    events: dict[str, int]  # ever, that did not end with a reported label, by outcome
    problems: tuple[Problem, ...]
