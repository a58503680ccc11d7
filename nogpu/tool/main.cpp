// The nogpu command. docs/nogpu.md is its guide.

#include <cstdio>
#include <string>

#include "base/executable.h"
#include "nogpu/translator/embed.h"
#include "second_opinion.h"

namespace mlp::tool {
namespace {

// For make: `nogpu embed FILE.cu OUT` writes OUT_includes.h, OUT_cpu.cuh and OUT_gpu.cuh. See
// translator/embed.h.
void embed(const std::string& path, const std::string& out, const Installation& installation) {
  std::string source = readText(path);
  source.erase(std::remove(source.begin(), source.end(), '\r'), source.end());
  // NVTX runs on a CPU as it is, so a program that is built with the toolkit keeps its own.
  const translator::Embedding embedding(source, path, [&](const std::string& name) {
    return !startsWith(name, "nv") && installation.hasHeader(name);
  });
  writeText(out + "_includes.h", embedding.includes());
  writeText(out + "_cpu.cuh", embedding.text(false));
  writeText(out + "_gpu.cuh", embedding.text(true));
}

void checkFiles(const Request& request) {
  for (const std::string& input : request.inputs) {
    const File file(std::fopen(input.c_str(), "rb"), std::fclose);
    const int first = file ? std::fgetc(file.get()) : EOF;
    if (!file || std::ferror(file.get()) != 0) throw badFile(input, std::strerror(errno));
    if (isSource(input) && first >= 0xfe)
      throw badFile(input, "it is saved as UTF-16, which no compiler reads; save it as UTF-8");
    if (!request.allAreCuda && !isSource(input) && !isObjectOrLibrary(input))
      throw badFile(input,
                    "this is no source file, object or library; the program's own arguments go after --");
  }
  if (isSource(request.output) && request.output.find('.') != std::string::npos)
    throw badFile(request.output, "-o would write over a source file");
  if (!request.links && !request.output.empty() && request.inputs.size() > 1)
    throw badUsage("-c with -o takes one file");
}

void build(const Request& request, const Installation& installation) {
  checkFiles(request);
  const std::string work = makeWorkFolder();
  const SecondOpinion nvcc(request, work);
  const Compiler compiler(request, installation, work);
  if (request.linksDeviceCode) {  // here a kernel is an ordinary function, so that leaves nothing to do
    writeText(work + "/empty.c", "");
    return compiler.compile(work + "/empty.c", request.output.empty() ? "a_dlink.o" : request.output);
  }
  Words objects;
  for (const std::string& input : request.inputs) {
    const bool isBuilt = isObjectOrLibrary(input);
    std::string object = isBuilt ? input : work + "/" + std::to_string(objects.size()) + ".o";
    if (!request.links)
      object = request.output.empty() ? stemOf(input.substr(input.rfind('/') + 1)) + ".o" : request.output;
    if (!isBuilt) compiler.compile(input, object);
    objects.push_back(object);
  }
  const std::string program = !request.output.empty() ? request.output
                              : request.runs          ? work + "/program"
                                                      : "a.out";
  if (request.links) compiler.link(objects, program);
  nvcc.tell();
  if (!request.runs || !request.links) return;
  // To itself, the program lies beside its source, where it may look for its data.
  execv(program.c_str(), argumentsOf(Words{stemOf(request.inputs[0])} + request.arguments).data());
  throw badFile(program, std::strerror(errno));
}

void obey(const Words& words) {
  const std::string command = words.empty() ? "" : words[0];
  const Words rest(words.begin() + int(!words.empty()), words.end());
  const std::string self = executablePath();
  const Installation installation{self.substr(0, self.rfind('/', self.rfind('/') - 1)) + "/lib/nogpu/"};
  if (isOneOf(command, "help --help -h") || (!rest.empty() && isOneOf(rest[0], "--help -h"))) {
    std::fputs(kUsage, stdout);
  } else if (command == "--version" || (!rest.empty() && isOneOf(rest[0], "--version -V"))) {
    std::puts("nogpu, for programs written for CUDA release 13.0");
  } else if (command == "embed" && rest.size() == 2) {
    embed(rest[0], rest[1], installation);
  } else if (isOneOf(command, "run check analyze build")) {
    build(CommandLine(command, rest).read(), installation);
  } else {
    throw badUsage((command.empty() ? "name a command" : "there is no command '" + command + "'") + "\n\n" +
                   kUsage);
  }
}

}  // namespace
}  // namespace mlp::tool

int main(int argc, char** argv) try {
  mlp::tool::obey({argv + 1, argv + argc});
  return 0;
} catch (const mlp::Error& error) {
  const bool isInProgram = error.fault() == mlp::Fault::kFailed;
  std::fprintf(stderr, "%s%s\n", isInProgram ? "" : "nogpu: ", error.what());
  return isInProgram ? 1 : 2;
}
