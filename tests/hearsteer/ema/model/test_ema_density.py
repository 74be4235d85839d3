"""The compiled density against its NumPy twin, written from the model's definition."""

import numpy as np
import pytest
from scipy import special, stats

from hearsteer import ema
from hearsteer.ema.density import Density
from hearsteer.ema.model.coordinates import plain_coordinates, tuned_coordinates
from hearsteer.ema.model.design import predictors
from hearsteer.ema.model.models import RatingModel, SituationModel
from hearsteer.ema.reading.reader import read_data
from hearsteer.ema.settings import load_settings

VARIANTS = {
    "default": {},
    "probit": {"link": "probit"},
    "tied": {"tie": [["A", "B"]]},
    "mixture": {"components": 3},
    "shared": {"thresholds": "shared", "personal": "intercept", "covariates": []},
    "groups": {"groups": "Age", "effects": ["Phase", "Situation"]},
    "two grades": {"order": {}, "recode": {"A": {1: 2, 3: 4, 5: 4}}},
    "situations": {"attributes": [], "groups": "Age"},
}


def build(options):
    scale = {"thresholds": [-2, -0.5, 0.5, 2]}
    attributes = [{"name": "A", **scale}, {"name": "B", "rated_in": [1, 3], **scale}]
    study = ema.simulate(
        participants=4, reports=150, situations=[6, 2, 1], attributes=attributes, covariates=True
    )
    study.reports["Age"] = np.where(study.reports.Participant < "P3", "young", "old")
    settings = load_settings(None, study.settings | options)
    data = read_data(study.reports, settings)
    columns = predictors(data, True)
    if not settings.attributes:
        return data, columns, SituationModel(data, columns, settings)
    return data, columns, RatingModel(settings.scales()[0], data, columns, settings)


def log_likelihood(data, columns, model, values):
    if isinstance(model, SituationModel):
        return np.log(model.probabilities(values)[data.person, data.cell]).sum()
    cdf = (stats.norm if model.probit else stats.logistic).cdf
    edges = np.pad(model.thresholds(values), ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    total = 0
    for name in model.names:
        grade = data.grades[name]
        location = model.locations(values, name)[data.person, data.cell]
        location += (model.coefficients(values, name)[1][data.person] * columns.within).sum(axis=1)
        low, high = edges[data.person, grade] - location, edges[data.person, grade + 1] - location
        chance = np.where(low > 0, cdf(-low) - cdf(-high), cdf(high) - cdf(low))
        total += np.log(chance[grade >= 0]).sum()
    return total


def twin(data, columns, model, coordinates, point):
    hierarchy = model.hierarchy
    count, width = hierarchy.components, len(hierarchy.mixed)
    sizes = [
        len(hierarchy.prior_sd),
        len(hierarchy.spread_prior),
        count * (count > 1),
        count * width * (count > 1),
    ]
    white, raw_spread, logits, raw_offset, x = np.split(point, np.cumsum(sizes))
    fixed = coordinates.centre + coordinates.whitening @ white
    spreads = 0.25 * hierarchy.spread_prior * np.logaddexp(0, raw_spread)
    total = stats.norm.logpdf(fixed, hierarchy.prior_mean, hierarchy.prior_sd).sum()
    total += (
        stats.halfnorm.logpdf(spreads, scale=hierarchy.spread_prior) + special.log_expit(raw_spread)
    ).sum()

    values, spread = hierarchy.between @ hierarchy.table(fixed), spreads[hierarchy.random_spread]
    ratio = 1 / (1 + spread**2 * coordinates.information.T)
    x, z = x.reshape(ratio.shape[::-1]), np.empty(ratio.shape)
    for k in coordinates.order:
        coupled = np.hstack([values, np.tile(spreads, (len(values), 1))])
        pull = coordinates.evidence[k] - (coordinates.coupling[k] * coupled.T).sum(axis=0)
        z[:, k] = spread[k] * ratio[:, k] * pull + np.sqrt(ratio[:, k]) * x[k]
        values[:, hierarchy.random_target[k]] += spread[k] * z[:, k]

    weights, centres = np.ones(1), np.zeros((count, z.shape[1]))
    if count > 1:
        weights, offsets = special.softmax(logits), raw_offset.reshape(count, width)
        centres[:, hierarchy.mixed] = hierarchy.offset_sd * (offsets - weights @ offsets)
        total += stats.norm.logpdf([*logits, *raw_offset]).sum()
    total += special.logsumexp(stats.norm.logpdf(z[:, None], centres).sum(axis=2), axis=1, b=weights).sum()
    return total + np.log(ratio).sum() / 2 + log_likelihood(data, columns, model, values)


@pytest.mark.parametrize("variant", VARIANTS)
def test_density_matches_its_twin_and_finite_differences(variant):
    data, columns, model = build(VARIANTS[variant])
    rng = np.random.default_rng(1)
    tuned, mode = tuned_coordinates(model.hierarchy)
    for coordinates in (tuned, plain_coordinates(model.hierarchy)):
        density = Density(model.hierarchy, coordinates)
        points = mode + rng.normal(size=(3, len(mode)))
        gaps = [density(point)[0] - twin(data, columns, model, coordinates, point) for point in points]
        assert np.ptp(gaps) < 1e-7  # equal but for a constant

        gradient = density(points[0])[1].copy()
        steps = 1e-5 * np.eye(len(mode))
        differences = [(density(points[0] + step)[0] - density(points[0] - step)[0]) / 2e-5 for step in steps]
        np.testing.assert_allclose(gradient, differences, atol=1e-5, rtol=0)


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("location", [-45, -20, 20, 45])
def test_far_tails_keep_their_gradient(link, location):
    _, _, model = build({"link": link})
    likelihood, values = model.hierarchy.likelihood(), np.zeros((4, model.hierarchy.size))
    values[:, 0] = location
    value, gradient = likelihood(values)
    assert np.isfinite(value)
    step = np.zeros_like(values)
    step[:, 0] = 1e-4
    change = (likelihood(values + step)[0] - likelihood(values - step)[0]) / 2e-4
    assert gradient[:, 0].sum() == pytest.approx(change, rel=1e-5)


def test_reference_thresholds_are_reached_with_the_same_zero():
    """EmaCalc's check value. It builds thresholds from weights, and we from gaps."""
    weights = np.concatenate([special.softmax([0, 0.5]), special.softmax([-0.5, 1, 0])])
    reference = special.logit(weights.cumsum()[:-1] / weights.sum())
    _, _, model = build({})
    values = np.zeros(model.hierarchy.size)
    values[model.width : -1] = np.log(np.diff(reference))
    thresholds = model.thresholds(values)
    assert thresholds - thresholds[model.middle] == pytest.approx([-1.4580, 0, 0.2823, 2.0347], abs=5e-5)
