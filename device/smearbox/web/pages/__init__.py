"""The microscopist's pages, from starting a slide to signing its result."""

from smearbox.web.pages import bench, examinations, review, setup

blueprints = (bench.blueprint, examinations.blueprint, review.blueprint, setup.blueprint)
