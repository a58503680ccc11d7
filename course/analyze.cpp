// The program behind `make analyze`: what one fused step would do on a GPU, found without one.

#include "base/exit.h"
#include "base/flags.h"
#include "base/outputs.h"
#include "nogpu/analysis/report.h"
#include "src/analysis_step.h"

// -fsanitize-coverage=trace-pc makes the compiler call this wherever a run of straight code begins.
extern "C" void __sanitizer_cov_trace_pc() { MLP_REPORT(kBranch, nullptr, 0); }

int main(int argc, char** argv) {
  using namespace mlp;
  return runMain([&] {
    const std::vector<std::string> words(argv + 1, argv + argc);
    const std::map<std::string, std::string> known = {{"--card", "NAME"}, {"--data", "DIR"},
                                                      {"--json", "FILE"}, {"--seed", "N"},
                                                      {"--svg", "FILE"},  {"--tensor-cores", ""}};
    Flags flags;
    for (size_t at = 0; at < words.size();) {
      const std::string flag = Flags::flagAt(words, at);
      if (known.count(flag) == 0) throw badUsage("unknown option " + abridged(flag));
      at = flags.read(words, at, known.at(flag));
    }
    const analysis::Card& card = analysis::cardNamed(flags.text("--card", "H100"));
    const NamedFile json = outputFile("JSON", flags.text("--json"));
    const NamedFile picture = outputFile("SVG", flags.text("--svg"), kSvgFile);
    claimOutputs({json, picture});

    const analysis::Step step = analysis::analyseStep(
        loadCapstoneData(flags.text("--data")), flags.seed(kCapstoneSeed), card, flags.has("--tensor-cores"));
    const std::vector<analysis::Advice> advice = analysis::Adviser(step, card).best(3);
    writeJson(json, analysis::asJson(step, card, advice));
    if (!picture.path.empty()) writeFile(picture.path, analysis::asSvg(step, card));
    const std::string text = analysis::asText(step, card, advice);
    printResult(text.substr(0, text.size() - 1));
    return Exit::kDone;
  });
}
