# deepinv, MONAI, MRpro and SCICO get a venv of their own, because SCICO needs an older JAX.

interop := $(VENV)/interop
site_packages := import sysconfig; print(sysconfig.get_path("purelib"))

.PHONY: test-interop
test-interop: $(interop)/.made
	$(interop)/bin/python -m pytest tests/interop/separate $(ARGS)

# What it does not install it finds in the main venv, so that the kernels are compiled only once.
$(interop)/.made: tests/interop/requirements.txt | $(testable)
	$(PYTHON) -m venv --clear $(interop)
	echo "import site; site.addsitedir('$$($(bin)/python -c '$(site_packages)')')" \
		> "$$($(interop)/bin/python -c '$(site_packages)')/main-venv.pth"
	$(interop)/bin/python -m pip install --quiet --requirement $<
	touch $@
