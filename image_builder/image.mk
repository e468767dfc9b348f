PROFILE ?= rpi
UPDATE_KEY ?= $(HOME)/.config/smearbox/update-key.pem
IMAGE_DIR ?= build/image
BUILDER = $(BIN)/python -m image_builder

.PHONY: image update image-test picamera2-test rpi-profile-test

image: $(DEV_ENV)
	@$(BUILDER) image --profile $(PROFILE) --key "$(UPDATE_KEY)" --out "$(IMAGE_DIR)"

update: $(DEV_ENV)
	@$(BUILDER) update --key "$(UPDATE_KEY)" --out "$(IMAGE_DIR)"

# STEPS="hotspot update" runs only those. Other real thick-film fields: FIELDS=dir UM_PER_PX=0.16
image-test: $(DEV_ENV)
	@$(BUILDER) image --profile debian --key "$(UPDATE_KEY)" --out "$(IMAGE_DIR)" --no-compress
	@$(BUILDER) boot-test --key "$(UPDATE_KEY)" --out "$(IMAGE_DIR)" $(STEPS) \
		--fields "$(or $(FIELDS),$(DATA)/thick/four-species/val)" --um-per-px $(or $(UM_PER_PX),0.22)

picamera2-test: $(DEV_ENV)
	@$(BUILDER) camera-test --out "$(IMAGE_DIR)"

rpi-profile-test: $(DEV_ENV)
	@$(BUILDER) rpi-profile-test --out "$(IMAGE_DIR)"
