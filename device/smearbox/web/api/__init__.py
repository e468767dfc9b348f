"""The JSON API, which the pages use too. docs/api.md describes it."""

from smearbox.web.api import bench, examinations, review

blueprints = (bench.blueprint, examinations.blueprint, review.blueprint)
