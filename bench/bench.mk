# `make bench` times kybern against its peers and writes build/bench.json, and
# `make bench-commands` times whole commands; docs/speed.md.
BENCH_VENV := build/bench-venv

$(BENCH_VENV)/installed: bench/requirements.txt
	python3 -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/pip install --quiet -r $<
	touch $@

.PHONY: bench bench-commands quality
bench: $(BENCH_VENV)/installed
	cmake -S . -B build -DKYBERN_BENCHMARKS=ON
	cmake --build build --target kybern_bench
	$(BENCH_VENV)/bin/python bench/run.py

bench-commands: all $(BENCH_VENV)/installed
	$(BENCH_VENV)/bin/python bench/commands.py $(PARTS)

# `make quality` measures the default methods; docs/results.md. STUDIES="slice gaers" selects a subset.
quality: all
	python3 bench/quality.py --program $(BUILD)/kybern $(STUDIES)
