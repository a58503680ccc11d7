// Taking off gzip layers, and telling what is under them.
#include "trainer/data/formats/sniff.h"
#include "fuzz.h"

void parse(std::string_view bytes) {
  mlp::Input input = mlp::unpacked(mlp::memoryInput("input", bytes));
  mlp::sniff(input);
  require(!mlp::startsWith(input.takeRest(), mlp::kGzipMagic));
}
