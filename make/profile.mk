# One epoch under Nsight Systems: see docs/profiling.md.

NSYS ?= nsys
REPORT ?= mlp
PROFILED ?= ./mlp_train
NSYS_FLAGS := --trace=cuda,nvtx --sample=none --cpuctxsw=none --capture-range=nvtx --nvtx-capture=profile-epoch \
  --capture-range-end=stop --cuda-graph-trace=node --force-overwrite=true

# nsys exits 0 even if it never saw the range, so the report itself is the test of success.
.PHONY: profile
profile: $(filter mlp_train,$(PROFILED:./%=%)) ## write mlp.nsys-rep, a timeline of one epoch (ENGINE=NAME)
	@command -v '$(NSYS)' >/dev/null || { echo '$(NSYS) was not found: install Nsight Systems, or set NSYS' >&2; exit 1; }
	@rm -f '$(REPORT).nsys-rep'
	'$(NSYS)' profile $(NSYS_FLAGS) -o '$(REPORT)' $(PROFILED) --profile $(if $(ENGINE),--engine $(ENGINE))
	@test -s '$(REPORT).nsys-rep' || { echo 'nsys wrote no report; the ranges need a build by nvcc with NVTX' >&2; exit 1; }

# For the test of the above: an nsys that runs with no GPU. It lies inside conda-forge's Nsight Compute.
build/nsys:
	micromamba create --quiet --yes --prefix $(abspath build/nsight) --channel conda-forge nsight-compute=2025.1.1.2
	ln -sf "$$(find $(abspath build/nsight) -type f -name nsys | head -n 1)" $@
