"""Quix Streams on the benchmark's topic, with its defaults. Runs in its own environment.

Usage: quix.py forward|river BROKERS INPUT_TOPIC OUTPUT_TOPIC
"""

import sys

from quixstreams import Application


def adaptive_tree():
    from river.tree import HoeffdingAdaptiveTreeClassifier

    tree = HoeffdingAdaptiveTreeClassifier(seed=0)

    def predict_then_learn(event):
        event_id, label = event.pop("id"), event.pop("class")
        probabilities = tree.predict_proba_one(event)
        tree.learn_one(event, label)
        prediction = max(probabilities, key=probabilities.get, default=None)
        return {"id": event_id, "prediction": prediction, "probabilities": probabilities}

    return predict_then_learn


if __name__ == "__main__":
    mode, brokers, source, sink = sys.argv[1:]
    app = Application(brokers, consumer_group=sink, auto_offset_reset="earliest", loglevel="ERROR")
    stream = app.dataframe(app.topic(source))
    if mode == "river":
        stream = stream.apply(adaptive_tree())
    stream.to_topic(app.topic(sink))
    app.run()
