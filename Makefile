PYTHON ?= python3
BIN := .venv/bin
VLLM_BIN := .venv-vllm/bin

# vLLM fixes its own torch and transformers, so our pins hold only without it.
ifeq ($(shell nvidia-smi -L >/dev/null 2>&1 && echo found),found)
INSTALL := -e '.[vllm]'
INSTALL_DEV := -e '.[vllm,dev]'
PROOF_INSTALL := .venv/installed-dev
else
INSTALL := -c constraints.txt -e .
INSTALL_DEV := -c constraints.txt -e '.[dev]'
PROOF_INSTALL := .venv-vllm/installed
endif

# A Python that already has vLLM is used as it is, since a GPU machine may be unable to install anything.
ifeq ($(shell $(PYTHON) -c 'import importlib.util as u; print(bool(u.find_spec("vllm")))'),True)
PROOF_INSTALL :=
endif
PROOF_PYTHON := $(if $(PROOF_INSTALL),$(dir $(PROOF_INSTALL))bin/python,$(PYTHON))

# One thread each, or the workers would fight over the cores.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadfile

.PHONY: demo gpu-proof test test-analysis test-slurm test-vllm test-wheel test-slow lint docs

demo: .venv/installed
	@$(BIN)/python scripts/demo/teach.py runs/demo/fine-tuning
	@$(BIN)/prefladder run HuggingFaceTB/SmolLM2-360M-Instruct runs/demo/fine-tuning \
		--items scripts/demo/traffic.jsonl --no-replies --out runs/demo/topics

gpu-proof: $(PROOF_INSTALL)
	@$(PROOF_PYTHON) -m benchmarks.gpu_proof $(if $(GDPVAL),--gdpval '$(GDPVAL)')

test: .venv/installed-dev
	$(PYTEST) -m 'not slow and not vllm and not slurm'

test-analysis: .venv/installed-dev
	$(PYTEST) -m slow $(ANALYSIS_TESTS)

test-slurm: .venv/installed-dev
	$(BIN)/pytest -q -m slurm

test-vllm: .venv-vllm/installed
	$(VLLM_BIN)/pytest -q -m 'vllm and not slow' $(VLLM_TESTS)

test-wheel: .venv/installed-dev
	OMP_NUM_THREADS=1 .ci/check-install wheel

test-slow: .venv/installed-dev .venv-vllm/installed
	$(PYTEST) -m 'slow and not vllm'
	$(VLLM_BIN)/pytest -q -m 'vllm and slow' $(VLLM_TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python scripts/command_reference.py
	$(BIN)/python scripts/table_reference.py

# Their slow tests are quick enough for CI.
ANALYSIS_TESTS := \
	tests/across_models tests/analysis tests/backends/test_cpu_math.py tests/cli/test_exit_status.py \
	tests/cli/test_faults.py tests/cli/test_models_run.py tests/compatibility tests/docs \
	tests/features/test_dealt_effects.py tests/features/test_feature_commands.py \
	tests/kinds/freeform/test_runs.py tests/kinds/freeform/test_section.py tests/kinds/keyed/test_prompts.py \
	tests/kinds/pairs tests/kinds/replies/test_telling.py tests/kinds/tedium/test_tables.py \
	tests/kinds/test_every_kind.py tests/personas tests/report tests/runner/test_outdated.py \
	tests/runner/test_runner.py tests/served/test_dealt_measures.py tests/served/test_dealt_truths.py \
	tests/served/test_keyed.py tests/served/test_matched_truths.py tests/served/test_own_prompts.py \
	tests/served/test_planted_opt_out.py tests/served/test_planted_truths.py tests/served/test_topics.py \
	tests/stats/test_attribution.py tests/stats/test_cycles_coverage.py tests/stats/test_dealt.py \
	tests/stats/test_keyed.py tests/stats/test_looks.py tests/stats/test_paired.py tests/stats/test_power.py \
	tests/stats/test_real_noise.py tests/stats/test_telling.py tests/store/test_damage.py \
	tests/test_training.py tests/tracking tests/watch

# Named, because the other tests import packages that this environment lacks.
VLLM_TESTS := tests/vllm_engine tests/backends/test_adapters_real.py tests/served/test_real_server.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q $(INSTALL)
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q $(INSTALL_DEV)
	touch $@ .venv/installed

# A community CPU build of vLLM, for tests only. Its media packages need CUDA's torch to import.
.venv-vllm/installed: pyproject.toml tests/vllm_engine/requirements.txt
	$(PYTHON) -m venv .venv-vllm
	$(VLLM_BIN)/pip install -q -r tests/vllm_engine/requirements.txt -e .
	$(VLLM_BIN)/pip uninstall -q -y torchvision torchaudio torchcodec
	touch $@
