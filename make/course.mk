# The course kit, and the proof that the cases raise no false alarm. See docs/grading.md.

COURSE ?= build/course

.PHONY: course test-seeds
course: ## write the starter tree and the Gradescope zip into build/course (SEED=N)
	python3 course/make_course.py $(if $(SEED),--seed '$(SEED)') '$(COURSE)'

test-seeds: mlp_train ## run cases 1 to 5 under 200 seeds and all eight under 20 (SEEDS_FLAGS=--help)
	python3 tests/seeds.py ./mlp_train $(SEEDS_FLAGS)
