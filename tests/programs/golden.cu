// Prints values of the capstone's float64 reference as JSON: golden DATA STEPS THREADS.
//
// make puts mlp_train.cu, without its main, in front of this.

void printArray(const char* name, const capstone::Doubles& values) {
  std::printf("\"%s\": [", name);
  for (size_t i = 0; i < values.size(); ++i) std::printf("%s%.17g", i > 0 ? ", " : "", values[i]);
  std::printf("], ");
}

int main(int /*argc*/, char** argv) {
  using namespace capstone;
  cpuThreads = std::stoi(argv[3]);
  const Fixture fixture{kDefaultSeed, loadData(argv[1], kDefaultSeed)};
  const Images& train = fixture.data.train;
  State state = fixture.start();
  Doubles gradients(kParameters), losses;
  Pass first = referenceForward(state.weights, train.slice(0, 32));
  referenceBackward(state.weights, first, gradients);
  std::printf("{");
  printArray("labels", {train.labels.begin(), train.labels.begin() + 12});
  printArray("logits", {first.logits.view().row(0), first.logits.view().row(1)});
  for (const Tensor& tensor : kTensors) {
    printArray(tensor.name, tensorOf(state.weights, tensor));
    printArray(format("d%s", tensor.name).c_str(), tensorOf(gradients, tensor));
  }
  while (state.step < std::stoi(argv[2])) losses.push_back(referenceStep(state, train, gradients));
  printArray("losses", losses);
  printArray("weights", state.weights);
  std::printf("\"accuracy\": %.4f}\n", state.step == kSteps ? accuracy(state.weights, fixture.data.test) : 0);
}
