// What the calls of the C interface share: the handles, and the guard around each call.
#pragma once

#pragma GCC visibility push(default)
#include "include/mlp_train.h"
#pragma GCC visibility pop

#include <algorithm>
#include <atomic>
#include <clocale>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../files/preprocessing_json.h"
#include "gpu.h"
#include "settings.h"
#include "table.h"

struct mlp_table : mlp::LibraryTable {};

struct mlp_settings : mlp::LibrarySettings {
  std::vector<std::string> classes;
  std::string classType;
  std::vector<double> classWeights;
  std::optional<mlp::TableInMemory> groups, times, validationRows, validationTargets;
  mlp_progress progress = nullptr;
  void* context = nullptr;
  std::shared_ptr<const mlp::SavedModel> start;
  mlp::Sequel sequel = mlp::Sequel::kNone;
  mlp_epoch onEpoch = nullptr;
  void* epochContext = nullptr;
};

struct mlp_model {
  mlp::Model model;
  std::string json;
  bool foreign = false;
  std::optional<mlp::Checkpoint> state{};  // of its optimiser, for training to go on from
  std::vector<std::string> outputNames = model.preprocessing.outputNames();
  mutable std::once_flag serialised[2]{};  // these two: without that state, and with it
  mutable std::string bytes[2]{};
  uint64_t serial = ++made;

  static inline std::atomic<uint64_t> made{0};
};

namespace mlp::library {

inline thread_local std::string message;

inline void addNote(const std::string& line) { message += line + '\n'; }

// The host program may have chosen a locale with a decimal comma, which printf and strtod would follow.
class PlainLocale {
 public:
  PlainLocale() {
    static const locale_t kPlain = newlocale(LC_ALL_MASK, "C", nullptr);
    earlier_ = uselocale(kPlain);
  }
  PlainLocale(const PlainLocale&) = delete;
  ~PlainLocale() { uselocale(earlier_); }

 private:
  locale_t earlier_;
};

// Runs the body of a call. No exception gets past it, and none of `needed` may be null.
template <class Body>
mlp_status guarded(std::initializer_list<const void*> needed, const Body& body) noexcept {
  const auto failure = [](mlp_status status, const char* cause) {
    try {
      message = cause;
    } catch (...) {
      message.clear();
    }
    return status;
  };
  try {
    const PlainLocale locale;
    message.clear();
    if (std::count(needed.begin(), needed.end(), nullptr) > 0) throw badUsage("an argument is NULL");
    body();
    return MLP_OK;
  } catch (const Error& error) {
    constexpr mlp_status kStatuses[] = {MLP_DIVERGED, MLP_BAD_INPUT, MLP_DEVICE_ERROR, MLP_CANCELLED};
    return failure(kStatuses[int(error.fault())], error.what());
  } catch (const std::bad_alloc&) {
    return failure(MLP_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failure(MLP_DEVICE_ERROR, error.what());
  } catch (...) {
    return failure(MLP_DEVICE_ERROR, "a callback threw an exception");
  }
}

inline const mlp_settings& orDefaults(const mlp_settings* settings) {
  static const mlp_settings kDefaults;
  return settings != nullptr ? *settings : kDefaults;
}

// The same, for a call whose messages may name a setting.
template <class Body>
mlp_status guarded(const mlp_settings* settings, std::initializer_list<const void*> needed,
                   const Body& body) noexcept {
  const CallersWords words(orDefaults(settings).speller());
  return guarded(needed, body);
}

inline mlp_model* newModel(Model model, Json json = Json::object()) {
  json.set("network", networkJson(model.network)).set("recipe", recipeJson(model.recipe));
  json.set("preprocessing", preprocessingJson(model.preprocessing));
  return new mlp_model{std::move(model), json.dump()};
}

inline TableInMemory named(const mlp_table& table, const char* name) {
  TableInMemory copy = table.table;
  copy.name = name;
  return copy;
}

}  // namespace mlp::library
