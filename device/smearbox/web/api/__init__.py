"""The JSON API, which the pages use too. docs/api.md describes it."""

from smearbox.web.api import bench, examinations, models, motors, photos, review

blueprints = (
    bench.blueprint,
    examinations.blueprint,
    models.blueprint,
    motors.blueprint,
    photos.blueprint,
    review.blueprint,
)
