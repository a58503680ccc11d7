// nvcc compiles a file twice, and defines __CUDA_ARCH__ only for the device. This makes one text of the two,
// in which host code means what it did in its own pass.
#pragma once

#include <map>
#include <set>
#include <string>

#include "outline.h"

namespace mlp::translator {

class TwoPasses {
 public:
  TwoPasses(Tokens device, Tokens host)
      : device_(std::move(device)), host_(std::move(host)), ofDevice_(device_), ofHost_(host_) {
    for (int t = device_.size(); t-- > 0;) firstOnLine_[device_.place(t)] = t;
  }

  std::string merged() && {
    for (const Variable& variable : ofHost_.variables) {
      if (!variable.isMember && !variable.onDevice) mergeVariable(variable);
    }
    for (const Function& function : ofHost_.functions) {
      if (function.outer < 0 && function.onHost) mergeFunction(function);
    }
    return device_.print();
  }

 private:
  // The same declaration in the device's pass, or else one of the same name, as under an #else.
  template <class Kind>
  const Kind* twinOf(const Kind& ours, const std::vector<Kind>& theirs) const {
    const Kind* found = nullptr;
    for (const Kind& other : theirs) {
      if (device_[other.name] != host_[ours.name]) continue;
      if (device_.place(other.name) == host_.place(ours.name)) return &other;
      const int apart = device_.all[other.name].line - host_.all[ours.name].line;
      if (found == nullptr && std::abs(apart) < 100 && firstOnLine_.count(host_.place(ours.name)) == 0)
        found = &other;
    }
    return found;
  }

  // A constant with another value on the host gets another name there.
  void mergeVariable(const Variable& variable) {
    const Variable* twin = twinOf(variable, ofDevice_.variables);
    if (twin == nullptr) return insert(variable);
    if (!differs(variable.first, variable.last, twin->first, twin->last)) return;
    for (int t = variable.name; t < host_.size(); ++t) {
      if (host_[t] == host_[variable.name] && !host_.is(t - 1, ". ->"))
        host_.at(t).text = "mlp_on_host_" + host_[t];
    }
    if (declaredNames(host_, variable.first, variable.last).back() == variable.name)
      device_.at(twin->last).text +=
          hostsText(variable.first, variable.last) + device_.lineMarker(twin->last);
  }

  void mergeFunction(const Function& function) {
    const Function* twin = twinOf(function, ofDevice_.functions);
    if (twin == nullptr) return insert(function);
    if (function.body < 0 || twin->body < 0 || !differs(function.body, function.last, twin->body, twin->last))
      return;
    if (twin->onDevice && twin->isConstexpr) return;
    std::string body = hostsText(function.body, function.last);
    if (twin->onDevice) {
      body = "{ if (::mlp::emulator::insideKernel())" + device_.lineMarker(twin->body) + "{" +
             device_.print(twin->body + 1, twin->last) + " else " + body + "}";
    }
    for (int t = twin->body + 1; t <= twin->last; ++t) device_.at(t).text = device_.at(t).space = "";
    device_.at(twin->body).text = body + device_.lineMarker(twin->last);
  }

  bool differs(int first, int last, int twinsFirst, int twinsLast) const {
    for (int t = first; t <= last; ++t) {
      if (host_.all[t].text != device_[twinsFirst + t - first]) return true;
    }
    return last - first != twinsLast - twinsFirst;
  }

  // What only the host has goes before the next line that both have.
  void insert(const Declaration& declaration) {
    if (!inserted_.insert(declaration.first).second) return;
    const std::string text = hostsText(declaration.first, declaration.last);
    for (int t = declaration.last + 1; t < host_.size(); ++t) {
      const auto found = firstOnLine_.find(host_.place(t));
      if (found == firstOnLine_.end()) continue;
      device_.at(found->second).space += text + device_.lineMarker(found->second);
      return;
    }
    device_.ending += text + "\n";
  }

  std::string hostsText(int first, int last) const {
    return host_.lineMarker(first) + host_.all[first].text + host_.print(first + 1, last);
  }

  Tokens device_;
  Tokens host_;
  Outline ofDevice_;
  Outline ofHost_;
  std::map<std::string, int> firstOnLine_;  // of the device's tokens
  std::set<int> inserted_;
};

}  // namespace mlp::translator
