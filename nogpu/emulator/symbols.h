// What the executable's own symbol table says of the program in emulated::program.
//
// A __shared__ array is a thread_local variable, and a __device__ one is global. Nothing registers either, so
// this is the one place to learn their addresses, sizes and names. Without a table (macOS, a stripped
// program) nothing is found.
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

// g++ gives a __shared__ array of structs a flag, for whether it has been constructed, which kernels then
// read.
inline thread_local std::vector<const void*> constructionFlags;

#ifdef __linux__

struct Symbol {
  std::string name;  // mangled
  size_t offset;
  size_t bytes;

  bool isTheKernels() const { return name.find("8emulated7program") != std::string::npos; }
  bool isConstructionFlag() const { return name.rfind("_ZGV", 0) == 0; }
};

// The thread_local variables, or the global ones that can be written, in order of address.
inline std::vector<Symbol> readVariables(bool threadLocal) {
  std::ifstream file("/proc/self/exe", std::ios::binary);
  const auto read = [&](auto element, size_t offset, size_t count) {
    std::vector<decltype(element)> all(count);
    file.seekg(std::streamoff(offset));
    file.read(reinterpret_cast<char*>(all.data()), std::streamsize(count * sizeof element));
    return all;
  };
  std::vector<Symbol> found;
  const Elf64_Ehdr header = read(Elf64_Ehdr{}, 0, 1)[0];
  const std::vector<Elf64_Shdr> sections = read(Elf64_Shdr{}, header.e_shoff, header.e_shnum);
  const std::vector<char> titles =
      read(char(), sections.at(header.e_shstrndx).sh_offset, sections.at(header.e_shstrndx).sh_size);
  const auto isWanted = [&](const Elf64_Sym& symbol) {
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= sections.size() || symbol.st_size == 0)
      return false;
    const std::string section = &titles[sections[symbol.st_shndx].sh_name];
    return threadLocal ? ELF64_ST_TYPE(symbol.st_info) == STT_TLS : section == ".data" || section == ".bss";
  };
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_SYMTAB) continue;
    const std::vector<char> names =
        read(char(), sections[table.sh_link].sh_offset, sections[table.sh_link].sh_size);
    for (const Elf64_Sym& symbol : read(Elf64_Sym{}, table.sh_offset, table.sh_size / sizeof(Elf64_Sym))) {
      if (isWanted(symbol)) found.push_back({&names[symbol.st_name], symbol.st_value, symbol.st_size});
    }
  }
  std::sort(found.begin(), found.end(), [](const auto& a, const auto& b) { return a.offset < b.offset; });
  return found;
}

inline std::string unqualifiedName(const std::string& mangled) {
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  std::string name = plain ? plain.get() : mangled;
  name = name.substr(0, name.rfind("[abi:constant]"));
  return name.substr(name.rfind(':') + 1);
}

// The program's __shared__ variables on this CPU thread. Their guards are in the padding
// that begin_keywords.h declares beside each.
inline std::vector<Region> findSharedArrays() {
  static const std::vector<Symbol> symbols = readVariables(true);
  const auto known = std::find_if(symbols.begin(), symbols.end(), [](const Symbol& symbol) {
    return symbol.name == "_ZN3mlp8emulator9threadIdxE";
  });
  if (known == symbols.end()) return {};
  const uintptr_t base = uintptr_t(&threadIdx) - known->offset;
  const auto isPadding = [&](size_t i) {
    return i < symbols.size() && symbols[i].name.find("guard_of_shared") != std::string::npos;
  };
  const auto padding = [&](size_t i) { return isPadding(i) ? symbols[i].bytes / 2 : 0; };
  std::vector<Region> arrays;
  for (size_t i = 0; i < symbols.size(); ++i) {
    const Symbol& symbol = symbols[i];
    if (isPadding(i) || !symbol.isTheKernels()) continue;
    char* first = reinterpret_cast<char*>(base + symbol.offset);
    if (symbol.isConstructionFlag()) {
      *first = 1;  // a GPU runs no constructor either
      constructionFlags.push_back(first);
      continue;
    }
    arrays.push_back(
        {first, symbol.bytes, padding(i - 1), padding(i + 1), "shared " + unqualifiedName(symbol.name)});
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

// The program's __device__ and __constant__ variables. Its host code's global ones cannot be told apart.
inline std::vector<Region> findDeviceVariables() {
  std::vector<Region> variables;
  for (const Symbol& symbol : readVariables(false)) {
    if (!symbol.isTheKernels() || symbol.isConstructionFlag()) continue;
    variables.push_back({reinterpret_cast<char*>(findImage().base + symbol.offset), symbol.bytes, 0, 0,
                         unqualifiedName(symbol.name), 0, false,
                         symbol.name.find("B8constant") != std::string::npos});
  }
  return variables;
}

// What a tool of binutils prints about this program, a line at a time; nothing if it is not installed.
inline std::vector<std::string> askBinutils(const std::string& tool, const std::string& after) {
  const std::string command =
      format("%s /proc/%d/exe ", tool.c_str(), int(getpid())) + after + " 2>/dev/null";
  // NOLINTNEXTLINE(cert-env33-c): the command holds numbers, and nothing from outside
  const std::unique_ptr<FILE, int (*)(FILE*)> output(popen(command.c_str(), "r"), pclose);
  std::vector<std::string> lines;
  for (char line[4096]; output && std::fgets(line, sizeof line, output.get()) != nullptr;)
    lines.emplace_back(line, std::strcspn(line, "\n"));
  return lines;
}

// For each call that returns to one of these addresses, "gemm.cuh:17": the innermost line in the program's
// own files.
inline std::vector<std::string> sourceLines(const std::vector<const void*>& returnAddresses) {
  std::vector<std::string> found;
  constexpr size_t kAtOnce = 4000;
  for (size_t first = 0; first < returnAddresses.size(); first += kAtOnce) {
    std::string addresses;
    for (size_t i = first; i < std::min(first + kAtOnce, returnAddresses.size()); ++i)
      addresses += format("%zx ", size_t(uintptr_t(returnAddresses[i]) - 1 - findImage().base));
    for (const std::string& frame : askBinutils("addr2line -a -i -e", addresses)) {
      if (frame.rfind("0x", 0) == 0) found.emplace_back();
      const auto has = [&](const char* part) { return frame.find(part) != std::string::npos; };
      const bool isLearners = has(".cu:") || has(".cuh:") ||
                              (has(".h:") && !has("nogpu/emulator/") && !has("nogpu/include/") &&
                               !has("/base/") && !has("/c++/"));
      if (!isLearners || !found.back().empty()) continue;
      found.back() = frame.substr(frame.rfind('/') + 1);
      found.back().erase(std::min(found.back().find(" (discriminator"), found.back().size()));
    }
  }
  found.resize(returnAddresses.size());
  return found;
}

inline std::string sourceLine(const void* returnAddress) {
  const std::string line = sourceLines({returnAddress})[0];
  return line.empty() ? "" : " at " + line;
}

#else

struct Image {
  Region memory;
};
inline Image findImage() { return {}; }
inline std::vector<Region> findSharedArrays() { return {}; }
inline std::vector<Region> findDeviceVariables() { return {}; }
inline std::string sourceLine(const void* /*returnAddress*/) { return ""; }

#endif

inline const std::vector<Region>& sharedArrays() {
  static thread_local const std::vector<Region> arrays = findSharedArrays();
  return arrays;
}

inline const std::vector<Region>& deviceVariables() {
  static const std::vector<Region> variables = findDeviceVariables();
  return variables;
}

}  // namespace mlp::emulator
