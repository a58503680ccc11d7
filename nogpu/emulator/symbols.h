// Where a program's variables lie in memory, and which line of its source an address of code belongs to.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <memory>
#include <string>
#include <vector>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#include <mach-o/loader.h>
#else
#include <link.h>
#endif

#include "base/executable.h"
#include "memory.h"
#include "variables.h"

namespace mlp::emulator {

// The program's __shared__ variables on this CPU thread.
inline const std::vector<Region>& sharedArrays() {
  static thread_local const std::vector<Region> arrays = [] {
    std::vector<Region> found;
    for (const Variable* each = variables; each != nullptr; each = each->next) {
      if (each->space != Space::kShared) continue;
      found.push_back({each->onThisThread(), each->bytes, kSharedGuardBytes, kSharedGuardBytes,
                       std::string("shared ") + each->name, 0, false, Space::kShared});
    }
    return found;
  }();
  return arrays;
}

// Its __device__, __constant__ and __managed__ variables.
inline const std::vector<Region>& deviceVariables() {
  static const std::vector<Region> regions = [] {
    std::vector<Region> found;
    for (const Variable* each = variables; each != nullptr; each = each->next) {
      if (each->space == Space::kShared) continue;
      found.push_back({each->address, each->bytes, 0, 0, each->name});
      found.back().space = each->space;
    }
    return found;
  }();
  return regions;
}

struct Image {
  Region memory;       // the program's code, constants and global variables
  uintptr_t base = 0;  // how far they lie from the addresses in its file
};

inline Image findImage() {
  Image image;
#ifdef __APPLE__
  const auto* header = reinterpret_cast<const mach_header_64*>(_dyld_get_image_header(0));
  image.base = uintptr_t(_dyld_get_image_vmaddr_slide(0));
  image.memory.first = reinterpret_cast<char*>(uintptr_t(header));
  const auto* part = reinterpret_cast<const segment_command_64*>(header + 1);
  for (uint32_t left = header->ncmds; left > 0; --left) {
    if (part->cmd == LC_SEGMENT_64 && part->initprot != 0)  // the last such is the highest
      image.memory.bytes = image.base + part->vmaddr + part->vmsize - uintptr_t(header);
    part = reinterpret_cast<const segment_command_64*>(uintptr_t(part) + part->cmdsize);
  }
#else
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
#endif
  return image;
}

// What a tool that comes with the compiler prints about this program, a line at a time; nothing if it is
// missing.
inline std::vector<std::string> askBinutils(const std::string& tool, const std::string& after) {
  std::string program = "'";
  for (const char c : executablePath()) program += c == '\'' ? std::string("'\\''") : std::string(1, c);
  const std::string command = tool + " " + program + "' " + after + " 2>/dev/null";
  // NOLINTNEXTLINE(cert-env33-c): the command holds numbers and a quoted path
  const std::unique_ptr<FILE, int (*)(FILE*)> output(popen(command.c_str(), "r"), pclose);
  std::vector<std::string> lines;
  for (char line[4096]; output && std::fgets(line, sizeof line, output.get()) != nullptr;)
    lines.emplace_back(line, std::strcspn(line, "\n"));
  return lines;
}

// For each address, the calls that were inlined there, innermost first, as "folder/gemm.cuh:17".
inline std::vector<std::vector<std::string>> inlinedCalls(const std::string& addresses) {
#ifdef __APPLE__
  // atos prints `function (in program) (folder/file:line)`, and an empty line after each address.
  std::vector<std::vector<std::string>> found(1);
  for (const std::string& line : askBinutils("atos -i -fullPath -o", addresses)) {
    const size_t start = line.rfind(") (") + 3;
    if (line.empty()) found.emplace_back();
    if (start > 2) found.back().push_back(line.substr(start, line.size() - 1 - start));
  }
#else
  std::vector<std::vector<std::string>> found;
  for (const std::string& line : askBinutils("addr2line -a -i -e", addresses)) {
    line.rfind("0x", 0) == 0 ? void(found.emplace_back())
                             : found.back().push_back(line.substr(0, line.find(" (discriminator")));
  }
#endif
  return found;
}

inline bool isProgramsOwn(const std::string& place) {
  const auto has = [&](const char* part) { return place.find(part) != std::string::npos; };
  return !has("??") && !has(":?") && !has("/lib/nogpu/") && !has("/c++/") && !has("/usr/include/");
}

// For each call that returns to one of these addresses, "gemm.cuh:17": the innermost line in the program's
// own files. It is empty where that is not known, as after `strip`.
inline std::vector<std::string> sourceLines(const std::vector<const void*>& returnAddresses) {
  std::vector<std::string> found;
  constexpr size_t kAtOnce = 4000;
  const uintptr_t base = findImage().base;
  for (size_t first = 0; first < returnAddresses.size(); first += kAtOnce) {
    const size_t end = std::min(first + kAtOnce, returnAddresses.size());
    std::string addresses;
    for (size_t i = first; i < end; ++i)
      addresses += format("0x%zx ", size_t(uintptr_t(returnAddresses[i]) - 1 - base));
    for (const std::vector<std::string>& calls : inlinedCalls(addresses)) {
      const auto own = std::find_if(calls.begin(), calls.end(), isProgramsOwn);
      found.push_back(own == calls.end() ? "" : own->substr(own->rfind('/') + 1));
    }
    found.resize(end);
  }
  return found;
}

// A look-up starts a process, and a race in a loop asks for the same line at every turn.
inline std::string sourceLine(const void* returnAddress) {
  thread_local std::map<const void*, std::string> known;
  if (known.count(returnAddress) == 0) known[returnAddress] = sourceLines({returnAddress})[0];
  const std::string& line = known[returnAddress];
  return line.empty() ? "" : " at " + line;
}

}  // namespace mlp::emulator
