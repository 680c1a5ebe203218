"""The usual scoring service: FastAPI around a LightGBM model, which is handed ready features.

It is given its best chance: uvloop, httptools, no access log, no thread pool, one LightGBM thread.
Arguments: a port, and the names of the features.
"""

import sys

import lightgbm
import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel, create_model


class Answer(BaseModel):
    id: str
    prediction: str
    probability: float


def application(names: list[str]) -> FastAPI:
    rows = np.random.default_rng(0).random((20_000, len(names)))
    labels = rows[:, 0] + rows[:, 1] * rows[:, -1] > 0.4 + 0.8 * rows[::-1, 0]
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
    model = lightgbm.train(settings, lightgbm.Dataset(rows, labels))
    event_type = create_model("Event", id=(str, ...), **dict.fromkeys(names, (float, ...)))
    app = FastAPI()

    @app.post("/predict")
    async def predict(event: event_type) -> Answer:
        row = np.array([[getattr(event, name) for name in names]])
        (share,) = model.predict(row, num_threads=1).tolist()
        return Answer(id=event.id, prediction=str(int(share > 0.5)), probability=share)

    return app


if __name__ == "__main__":
    port, *features = sys.argv[1:]
    uvicorn.run(application(features), host="127.0.0.1", port=int(port), log_level="warning")
