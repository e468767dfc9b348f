"""The microscopist's pages, from starting a slide to signing its result."""

from smearbox.web.pages import bench, examinations, opinions, photos, review, setup

blueprints = (
    bench.blueprint,
    examinations.blueprint,
    opinions.blueprint,
    photos.blueprint,
    review.blueprint,
    setup.blueprint,
)
