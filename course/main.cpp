// The program of `make check`, of `make cases` and of the starter: the capstone under audit, with no trainer.

namespace mlp::course {
int runAlone(int argc, char** argv);  // in run/run.cpp, which has read all the headers already
}

int main(int argc, char** argv) { return mlp::course::runAlone(argc, argv); }
