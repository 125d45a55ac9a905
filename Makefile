# Needs only Python 3.11 or newer and make. Everything else is installed on first use.
PYTHON ?= python3
UV_VERSION := 0.13.15
export UV := $(CURDIR)/.cache/uv-$(UV_VERSION)/bin/uv
BIN := .venv/bin
IMAGE ?= sg-operator:0.1.0
ENGINE ?= $(firstword $(foreach each,docker podman buildah,$(shell command -v $(each))))

.PHONY: help demo test bench lint crds reference image sync

help:
	@echo "make demo   run the operator on a local API server and EC2 (DEMO_EXIT=1: then exit)"
	@echo "make test   run every test"
	@echo "make bench  measure the operator beside OpenTofu (BENCH=--help lists the options)"
	@echo "make lint   run ruff, mypy and import-linter"
	@echo "make crds   generate crds/ from the models"
	@echo "make image  build the image (IMAGE, BASE_IMAGE, ENGINE, IMAGE_FLAGS)"

demo: sync
	@$(BIN)/python -m e2e.demo

test: sync
	@$(BIN)/python -m e2e.stack.tools > /dev/null
	$(BIN)/pytest -n 2 --dist loadfile

bench: .cache/uv-$(UV_VERSION)/bin/uv
	"$$UV" sync --frozen --group bench
	@$(BIN)/python -m e2e.bench $(BENCH)

lint: sync
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

crds: sync
	for name in securitygroups securitygroupclasses; do \
	  $(BIN)/python -m sg_operator.model.crd $$name > .cache/$$name.yaml && mv .cache/$$name.yaml crds/ || exit; \
	done

reference: sync
	$(BIN)/python -m tests.reference

image:
	@test -n "$(ENGINE)" || { echo "make image needs docker, podman or buildah" >&2; exit 1; }
	$(ENGINE) build $(IMAGE_FLAGS) $(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE)) --tag $(IMAGE) .

sync: .cache/uv-$(UV_VERSION)/bin/uv
	"$$UV" sync --frozen

.cache/uv-%/bin/uv:
	$(PYTHON) -m venv .cache/uv-$*
	.cache/uv-$*/bin/pip install uv==$*
