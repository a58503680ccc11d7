// What the executable's own symbol table says of the textbook kernels.
//
// A __shared__ array is a thread_local variable, which nothing registers, so this is the one place to
// learn its address, size and name. Without a table (macOS, a stripped program) nothing is found.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#ifdef __linux__
#include <cxxabi.h>
#include <link.h>
#endif

#include "calls.h"
#include "memory.h"

namespace mlp::emulator {

#ifdef __linux__

struct ThreadLocalSymbol {
  std::string name;  // mangled
  size_t offset;
  size_t bytes;
};

// In order of address.
inline std::vector<ThreadLocalSymbol> readThreadLocals() {
  std::ifstream file("/proc/self/exe", std::ios::binary);
  const auto read = [&](auto element, size_t offset, size_t count) {
    std::vector<decltype(element)> all(count);
    file.seekg(std::streamoff(offset));
    file.read(reinterpret_cast<char*>(all.data()), std::streamsize(count * sizeof element));
    return all;
  };
  std::vector<ThreadLocalSymbol> found;
  const Elf64_Ehdr header = read(Elf64_Ehdr{}, 0, 1)[0];
  const std::vector<Elf64_Shdr> sections = read(Elf64_Shdr{}, header.e_shoff, header.e_shnum);
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_SYMTAB) continue;
    const std::vector<char> names =
        read(char(), sections[table.sh_link].sh_offset, sections[table.sh_link].sh_size);
    for (const Elf64_Sym& symbol : read(Elf64_Sym{}, table.sh_offset, table.sh_size / sizeof(Elf64_Sym))) {
      if (ELF64_ST_TYPE(symbol.st_info) == STT_TLS && symbol.st_shndx != SHN_UNDEF && symbol.st_size > 0)
        found.push_back({&names[symbol.st_name], symbol.st_value, symbol.st_size});
    }
  }
  std::sort(found.begin(), found.end(), [](const auto& a, const auto& b) { return a.offset < b.offset; });
  return found;
}

inline std::string unqualifiedName(const std::string& mangled) {
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  const std::string name = plain ? plain.get() : mangled;
  return name.substr(name.rfind(':') + 1);
}

// The textbook kernels' __shared__ variables on this CPU thread. Their guards are in the padding
// that compile_twice.h declares beside each.
inline std::vector<Region> findSharedArrays() {
  static const std::vector<ThreadLocalSymbol> symbols = readThreadLocals();
  const auto known = std::find_if(symbols.begin(), symbols.end(), [](const ThreadLocalSymbol& symbol) {
    return symbol.name == "_ZN3mlp8emulator9threadIdxE";
  });
  if (known == symbols.end()) return {};
  const uintptr_t base = uintptr_t(&threadIdx) - known->offset;
  const auto isPadding = [&](size_t i) {
    return i < symbols.size() && symbols[i].name.find("instead_of_extern_shared") != std::string::npos;
  };
  const auto padding = [&](size_t i) { return isPadding(i) ? symbols[i].bytes / 2 : 0; };
  std::vector<Region> arrays;
  for (size_t i = 0; i < symbols.size(); ++i) {
    const ThreadLocalSymbol& symbol = symbols[i];
    if (isPadding(i)) continue;
    // _ZGV marks the flag that says whether a variable has been constructed.
    if (symbol.name.find("3mlp8emulated8textbook") == std::string::npos || symbol.name.rfind("_ZGV", 0) == 0)
      continue;
    arrays.push_back({reinterpret_cast<char*>(base + symbol.offset), symbol.bytes, padding(i - 1),
                      padding(i + 1), "shared " + unqualifiedName(symbol.name)});
  }
  return arrays;
}

struct Image {
  Region memory;  // the program's code, constants and global variables
  uintptr_t base = 0;
};

inline Image findImage() {
  Image image;
  const auto first = [](dl_phdr_info* module, size_t /*size*/, void* result) {
    uintptr_t low = UINTPTR_MAX;
    uintptr_t high = 0;
    for (const Elf64_Phdr* part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; ++part) {
      if (part->p_type != PT_LOAD) continue;
      low = std::min<uintptr_t>(low, part->p_vaddr);
      high = std::max<uintptr_t>(high, part->p_vaddr + part->p_memsz);
    }
    Image& found = *static_cast<Image*>(result);
    found.base = module->dlpi_addr;
    found.memory.first = reinterpret_cast<char*>(found.base + low);
    found.memory.bytes = high - low;
    return 1;
  };
  dl_iterate_phdr(first, &image);
  return image;
}

// " at gemm.cuh:17" for the call that returns to this address, if addr2line is installed and knows.
inline std::string sourceLine(const void* returnAddress) {
  const std::string command = format("addr2line -i -s -e /proc/%d/exe %zx 2>/dev/null", int(getpid()),
                                     size_t(uintptr_t(returnAddress) - 1 - findImage().base));
  // NOLINTNEXTLINE(cert-env33-c): the command holds two numbers and nothing else from outside
  const std::unique_ptr<FILE, int (*)(FILE*)> frames(popen(command.c_str(), "r"), pclose);
  for (char line[256]; frames && std::fgets(line, sizeof line, frames.get()) != nullptr;) {
    const std::string frame(line, std::strcspn(line, " \n"));
    if (frame.find(".cuh:") != std::string::npos) return " at " + frame;
  }
  return "";
}

#else

struct Image {
  Region memory;
};
inline Image findImage() { return {}; }
inline std::vector<Region> findSharedArrays() { return {}; }
inline std::string sourceLine(const void* /*returnAddress*/) { return ""; }

#endif

inline const std::vector<Region>& sharedArrays() {
  static thread_local const std::vector<Region> arrays = findSharedArrays();
  return arrays;
}

}  // namespace mlp::emulator
