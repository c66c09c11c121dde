# The kernels under ASan and UBSan, and the thread pool under TSan. Needs GCC on Linux.

# The baseline has no masked loads or stores, which ASan cannot see. To check the wider vectors too:
# make sanitize SANITIZE_ISAS="baseline avx2 avx512"
SANITIZE_ISAS ?= baseline

sanitized := $(VENV)/sanitize
kernel_tests := tests/kernels tests/robustness/test_core_arguments.py \
	tests/functions/test_thresholds.py tests/linop/test_contract.py tests/optim/test_vector.py \
	tests/priors/test_stencil_kernels.py
pool_sources := tests/sanitize/pool.cpp native/runtime/pool.cpp native/runtime/scratch.cpp

# Older sanitizers cannot start under the address randomisation of newer kernels.
fixed_addresses = $(shell setarch -R true 2>/dev/null && echo setarch -R)
# Python links neither library, and ASan must find the second to intercept exceptions.
preloaded = $(foreach library,libasan.so libstdc++.so,$(shell $(CXX) -print-file-name=$(library)))

.PHONY: sanitize sanitize-kernels sanitize-pool

sanitize: sanitize-pool sanitize-kernels

# Python leaks by design at exit. A report goes to standard error, which pytest must leave alone.
sanitize-kernels: $(VENV)/.group-build $(VENV)/.group-test $(VENV)/.xla-headers $(VENV)/.bartorch
	PYTHONPATH=$(abspath $(VENV))/xla-headers $(bin)/cmake -G Ninja -B $(sanitized) \
		--log-level=WARNING -DBARTORCH_SANITIZE=ON -DCMAKE_MAKE_PROGRAM=$(abspath $(bin))/ninja \
		-DPython_EXECUTABLE=$(abspath $(bin))/python \
		-Dnanobind_DIR=$$($(bin)/python -m nanobind --cmake_dir)
	PYTHONPATH=$(abspath $(VENV))/xla-headers $(bin)/cmake --build $(sanitized) \
		--target $(SANITIZE_ISAS:%=core_%)
	$(fixed_addresses) env LD_PRELOAD="$(preloaded)" UBSAN_OPTIONS=print_stacktrace=1 \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
		$(bin)/python tests/sanitize/with_cores.py $(SANITIZE_ISAS:%=$(sanitized)/%) -- \
		--capture=sys -k "not strict and not jax" $(kernel_tests) $(ARGS)

sanitize-pool: $(sanitized)/pool
	$(fixed_addresses) env TSAN_OPTIONS=halt_on_error=1 $<

$(sanitized)/pool: $(pool_sources) $(wildcard native/runtime/*.h) | $(VENV)/.made
	mkdir -p $(@D)
	$(CXX) -std=c++20 -O1 -g -fsanitize=thread -pthread -Inative $(pool_sources) -o $@
