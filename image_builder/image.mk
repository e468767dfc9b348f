PROFILE ?= rpi
UPDATE_KEY ?= $(HOME)/.config/smearbox/update-key.pem
DATA ?= ../shared/data
BUILDER = $(BIN)/python -m image_builder

.PHONY: image update image-test picamera2-test

image: $(DEV_ENV)
	$(BUILDER) image --profile $(PROFILE) --key "$(UPDATE_KEY)"

update: $(DEV_ENV)
	$(BUILDER) update --key "$(UPDATE_KEY)"

# STEPS="hotspot update" runs only those. Other real thick-film fields: FIELDS=dir UM_PER_PX=0.16
image-test: $(DEV_ENV)
	$(BUILDER) image --profile debian --key "$(UPDATE_KEY)" --no-compress
	$(BUILDER) boot-test --key "$(UPDATE_KEY)" $(STEPS) \
		--fields "$(or $(FIELDS),$(DATA)/thick/four-species/val)" --um-per-px $(or $(UM_PER_PX),0.22)

picamera2-test: $(DEV_ENV)
	$(BUILDER) camera-test
