PYTHON ?= python3
BIN := .venv/bin
RUNS ?= runs

.PHONY: run test lint bench gpu reproduce gallery

run: .venv/.run
	$(BIN)/panel serve apps/explorer.py --address 127.0.0.1 $(ARGS)

test: .venv/.dev
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python -m pip install -e '.[peers]'
	$(BIN)/python -m benchmarks $(ARGS)
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.explorer

# With whichever Python has torch: a GPU machine may be offline and lack the dashboard's packages.
gpu:
	$(PYTHON) -m pytest tests/gpu
	$(PYTHON) -m benchmarks.gpu $(ARGS)

# The studies of docs/reproduction.md. They take hours, and resume where they stopped.
STUDY := $(BIN)/aal-dash study --seed 10 --seeds 5
reproduce: .venv/.run
	$(STUDY) $(RUNS)/kiba --task kiba --until bought=12000 \
		--recipe paper-random --recipe paper-greedy --recipe paper-al --recipe paper-aal
	$(STUDY) $(RUNS)/kiba --until coverage=0.3 --rounds 300
	$(STUDY) $(RUNS)/kiba-momentum-0 --seeds 2 --task kiba --until coverage=0.3 --rounds 300 \
		--recipe paper-al --recipe paper-aal --set learner.momentum=0
	$(STUDY) $(RUNS)/mnist --task mnist --recipe article-random --recipe article-al
	$(STUDY) $(RUNS)/cifar10 --seeds 3 --task cifar10 \
		--recipe paper-random --recipe paper-al --recipe paper-aal \
		--set learner.name=linear --set learner.backbone=timm/resnet18.a1_in1k@96

GALLERY := kiba/curves.png kiba/density.png kiba/heat-map.png kiba/trajectory-paper-aal.png \
	kiba/run-paper-aal.gif mnist/curves.png mnist/picks.png cifar10/curves.png cifar10/bars.png
gallery: .venv/.run
	$(BIN)/aal-dash figures $(RUNS)/kiba figures/kiba --format png --gif
	$(BIN)/aal-dash figures $(RUNS)/mnist figures/mnist --format png
	$(BIN)/aal-dash figures $(RUNS)/mnist figures/mnist-round-2 --format png --round 2
	cp figures/mnist-round-2/picks.png figures/mnist
	$(BIN)/aal-dash figures $(RUNS)/cifar10 figures/cifar10 --format png
	mkdir -p assets/gallery
	for file in $(GALLERY); do cp figures/$$file assets/gallery/$$(echo $$file | tr / -); done

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e '.[dev]'
	touch $@ .venv/.run

$(BIN)/python:
	$(PYTHON) -m venv .venv
