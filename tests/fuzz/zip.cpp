// The zip directory, and each member to its end.
#include "trainer/data/formats/zip.h"
#include "fuzz.h"

void parse(std::string_view bytes) {
  mlp::Input input = mlp::memoryInput("input", bytes);
  const mlp::ZipArchive archive(input);
  for (const std::string& name : archive.names()) archive.open(name).takeRest();
}
