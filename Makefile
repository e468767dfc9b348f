PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
RUNS ?= runs
BIN := $(VENV)/bin
BOX_ENV := $(VENV)/.box
DEV_ENV := $(VENV)/.dev
CAMERA := $(if $(FIELDS),--camera "$(FIELDS)",--camera sim) $(if $(UM_PER_PX),--um-per-px $(UM_PER_PX))

.PHONY: demo test models bench stress measurements bad-day lock translations

demo: $(BOX_ENV)
	$(BIN)/smearbox serve --demo --data-dir .demo $(CAMERA) $(if $(MOTORS),--motors $(MOTORS)) $(if $(PORT),--port $(PORT))

test: $(DEV_ENV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

# `make -j2 models` trains both films at once. A killed run resumes.
models: model-thick model-thin

model-%: $(DEV_ENV)
	$(BIN)/smearbox-train train model_build/recipes/$*.toml --data $(DATA) --run $(RUNS)/$*
	$(BIN)/smearbox-train quantize $(RUNS)/$* --data $(DATA) --out device/smearbox/models/$*.zip \
		--float-weights model_build/smearbox_train/weights/$*.npz
	$(BIN)/smearbox-train evaluate device/smearbox/models/$*.zip --data $(DATA) --report $(RUNS)/$*/report

bench: $(DEV_ENV)
	$(BIN)/python benchmarks/speed.py

stress: $(DEV_ENV)
	$(BIN)/python benchmarks/stress.py

# BLOCKS="speed stress" runs those benchmarks into docs/measurements.md. FROM=file fills one block from saved output.
measurements: $(DEV_ENV)
	$(BIN)/python docs/measurements.py $(BLOCKS) $(if $(FROM),--from "$(FROM)")

bad-day: $(DEV_ENV)
	SMEARBOX_BAD_DAY_MINUTES=$(or $(MINUTES),30) $(BIN)/pytest -s tests/station/test_bad_day.py

# Adds new messages to the catalogues with empty translations, and drops unused ones.
translations: $(DEV_ENV)
	$(BIN)/pybabel -q extract -F pyproject.toml -k lazy_gettext --no-location --sort-output \
		--project smearbox -o $(VENV)/messages.pot device/smearbox
	for catalogue in device/smearbox/translations/*.po; do \
		$(BIN)/pybabel -q update -i $(VENV)/messages.pot -o $$catalogue -l $$(basename $$catalogue .po) --width 120 \
			--no-fuzzy-matching --ignore-obsolete --ignore-pot-creation-date || exit; \
	done

# Needs uv. The lock files name versions and hashes, and no index. Every Python gets the versions that CI tests.
LOCK := uv pip compile --quiet --universal --fork-strategy fewest --python-version 3.11 --generate-hashes \
	--no-header --no-annotate pyproject.toml
lock:
	$(LOCK) --extra train --group dev --output-file requirements/dev.txt
	$(LOCK) --constraint requirements/dev.txt --output-file requirements/box.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(BOX_ENV) $(DEV_ENV): $(VENV)/.%: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --require-hashes --requirement $<
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

include image_builder/image.mk
