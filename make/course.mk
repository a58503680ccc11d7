# The course kit, and the proof that the cases raise no false alarm. See docs/grading.md.

COURSE_OPTIONS = $(if $(LAB),--lab '$(LAB)') $(if $(SEED),--seed '$(SEED)') $(if $(SETTINGS),--settings '$(SETTINGS)')

.PHONY: course grade test-seeds
course: ## write the starter tree and the Gradescope zip into build/course (LAB=NAME SEED=N SETTINGS=file)
	python3 course/make_course.py $(COURSE_OPTIONS) $(if $(COURSE),'$(COURSE)')

grade: ## grade everything in SUBMISSIONS=folder, into CSV=grades.csv (LAB=NAME; GPU=1 times them on a GPU)
	python3 course/grade_class.py $(COURSE_OPTIONS) $(if $(GPU),--gpu) \
	  '$(or $(SUBMISSIONS),$(error name their folder: make grade SUBMISSIONS=folder))' '$(or $(CSV),grades.csv)'

test-seeds: mlp_train ## run cases 1 to 5 under 200 seeds and all eight under 20 (SEEDS_FLAGS=--help)
	python3 tests/seeds.py ./mlp_train $(SEEDS_FLAGS)
