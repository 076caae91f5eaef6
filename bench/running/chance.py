"""The warning for a model that has learnt too little for its explanations to mean anything."""

import pandas as pd

_LEAST_GAIN = 0.15
"""The share of the way from chance to perfect that balanced accuracy must cover."""


def near_chance(predictions: pd.DataFrame, classes: list[str]) -> list[str]:
    test = predictions[predictions["split"] == "test"]
    recalls = (test["label"] == test["predicted"]).groupby([test["model"], test["label"]], sort=False).mean()
    chance = 1 / len(classes)
    return [
        f"{model} is near chance (balanced accuracy {balanced:.0%}, chance {chance:.0%}), so its maps "
        "explain little. Check its weights, `normalize` and `classes`, or train it for longer."
        for model, balanced in recalls.groupby("model", sort=False).mean().items()
        if balanced < chance + _LEAST_GAIN * (1 - chance)
    ]
