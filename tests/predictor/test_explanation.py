import numpy as np
import pandas as pd
import pytest
from tables import fit


@pytest.mark.parametrize("family", ["logistic", "lightgbm"])
@pytest.mark.parametrize("task", ["rare", "skewed", "multiclass", "u-shaped"])
def test_the_base_is_the_average_prediction_and_contributions_add_up(task, family):
    random = np.random.default_rng(0)
    signal = random.normal(size=800)
    noisy = signal + random.normal(0, 0.3, 800)
    outcomes = {"rare": noisy > 1.8, "skewed": np.exp(noisy), "multiclass": np.digitize(noisy, [0, 1.6])}
    outcome = outcomes.get(task, np.abs(noisy) > 1.5)
    frame = pd.DataFrame({"marker": np.exp(2 * signal), "other": random.normal(size=800), "outcome": outcome})
    predictor = fit(frame, models=family).predictor
    outputs = predictor.outputs(predictor.schema.read(frame))
    shown = outputs.argmax(axis=0) if task == "multiclass" else np.full(800, len(outputs) - 1)
    explained = predictor.explain(frame)
    np.testing.assert_allclose(explained["(base)"], outputs.mean(axis=1)[shown], rtol=1e-6)
    np.testing.assert_allclose(explained.sum(axis=1), outputs[shown, np.arange(800)], atol=1e-9)
    assert explained.marker.abs().mean() > 2 * explained.other.abs().mean()
    # The centroids themselves come close, so little is left to share out.
    background = predictor.background
    missed = predictor.outputs(background.centroids) @ background.weights - background.average
    assert np.abs(missed).max() < 0.05 * outputs.std(axis=1).max()
