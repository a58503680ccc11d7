// The IDX reader.
#include "trainer/data/formats/idx.h"
#include "fuzz.h"

void parse(std::string_view bytes) {
  mlp::Input input = mlp::memoryInput("input", bytes);
  const mlp::Array array = mlp::readIdx(input);
  require(std::visit([](const auto& cells) { return cells.size(); }, array.cells) ==
          array.rows() * array.width());
}
