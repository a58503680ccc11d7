// A sweep's folder: the only thing that its ranks, and its earlier runs, have in common.
//
// Every file appears whole, by a rename, and its bytes depend on the sweep alone. So it does not matter who
// writes one, or if two do, and no lock is needed.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <future>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../../api/training.h"
#include "base/flags.h"
#include "../../data/read_file.h"
#include "../../files/checksum.h"
#include "../leftovers.h"

namespace mlp::cli {

constexpr int kSweepFormat = 3;

class SweepFolder {
 public:
  // Makes the folder this sweep's, or checks that it already is. `identity` holds all that decides a result.
  SweepFolder(std::string path, const Json& identity) : path_(std::move(path)) {
    makeFolder(path_);
    // The manifest is written first, so these without it are not another rank's work.
    for (const char* name : {"results.csv", "best.safetensors", "models"}) {
      if (pathExists(file(name)) && !pathExists(file("sweep.json"))) {
        throw badFile(path_, format("already holds %s, but no sweep.json; give --out a new folder", name));
      }
    }
    if (!pathExists(file("sweep.json"))) claim(identity);
    compare(identity);
    makeFolder(file("models"));
  }

  // A finished model of a folder that an earlier format began, which shows how that version read the data.
  static std::optional<ModelFile> earlierModel(const std::string& path) {
    const std::string manifest = joinPath(path, "sweep.json");
    try {
      const int version = Json::parse(readFile(manifest)).at("format_version").asInteger();
      if (version >= kSweepFormat) return std::nullopt;
      for (const std::string& name : listFolder(joinPath(path, "models"))) {
        if (name.find(".safetensors") == std::string::npos) continue;
        ModelFile file = readModelFile(joinPath(path, "models/" + name));
        file.version = version;  // the folder's, since a later program may have added this model
        return file;
      }
    } catch (const Error&) {
      return std::nullopt;  // there is no folder yet, or the fault will be reported as it is opened
    }
    return std::nullopt;
  }

  std::string file(const std::string& name) const { return joinPath(path_, name); }

  // Whether a path is, or will be, one of the sweep's own files.
  bool owns(const std::string& path) const {
    const std::string folder = resolvedPath(folderOf(path));
    const std::string name = fileNameOf(path);
    return folder == resolvedPath(file("models")) ||
           (folder == resolvedPath(path_) &&
            (name == "sweep.json" || name == "results.csv" || name == "best.safetensors"));
  }

  void keepAsBest(int model) const {
    readModelFile(modelFile(model));  // refuses one that was damaged since it was stored
    writeFile(file("best.safetensors"), readFile(modelFile(model)));
  }

  // Writes in the background, since a disk is slower than a GPU. The record comes last, and marks the
  // model as done. A diverged model is not kept.
  void store(int model, const Outcome& record, Model trained) {
    waitUntilAtMost(kWritesAtOnce - 1);
    writes_.push_back(std::async(std::launch::async, [this, model, record, trained = std::move(trained)] {
      if (record.ok()) writeFile(modelFile(model), modelBytes(trained));
      writeFile(recordFile(model), sealed(recordJson(record)).dump(2) + '\n');
    }));
  }

  void finishWrites() { waitUntilAtMost(0); }

  // Forgets a model whose files are damaged, so that it is trained again. Returns the damage.
  std::optional<std::string> forgetIfDamaged(int model) const {
    if (!pathExists(recordFile(model))) return std::nullopt;
    try {
      if (readRecord(recordFile(model)).ok() && readModelFile(modelFile(model)).foreign)
        throw badFile(modelFile(model), "is not this sweep's");
    } catch (const Error& error) {
      unlink(recordFile(model).c_str());
      const std::string message = error.what();
      return message.substr(0, message.find(';'));
    }
    return std::nullopt;
  }

  void clearLeftovers(const std::function<bool(int model)>& isOurs) const {
    cli::clearLeftovers(path_, [&](const std::string& target) {
      return owns(file(target)) || target.rfind(".sweep.", 0) == 0;
    });
    cli::clearLeftovers(file("models"), [&](const std::string& target) {
      return isOurs(wholeNumber<int>(target.substr(0, target.find('.'))).value_or(0) - 1);
    });
  }

  // The records of the models that are done, by anyone. A damaged one is left to the rank that owns it.
  std::vector<std::optional<Outcome>> records(int models) const {
    // One listing, rather than a look at each name: NFS may remember for a while that a name was missing.
    const std::vector<std::string> names = listFolder(file("models"));
    const auto present = [&](const std::string& name) {
      return std::binary_search(names.begin(), names.end(), name);
    };
    std::vector<std::optional<Outcome>> found(models);
    for (int model = 0; model < models; ++model) {
      if (!present(stem(model) + ".json")) continue;
      try {
        const Outcome record = readRecord(recordFile(model));
        if (!record.ok() || present(stem(model) + ".safetensors")) found[model] = record;
      } catch (const Error&) {
        continue;
      }
    }
    return found;
  }

 private:
  static constexpr size_t kWritesAtOnce = 8;

  static std::string stem(int model) { return std::to_string(model + 1); }
  std::string modelFile(int model) const { return file("models/" + stem(model) + ".safetensors"); }
  std::string recordFile(int model) const { return file("models/" + stem(model) + ".json"); }

  void waitUntilAtMost(size_t writes) {
    for (; writes_.size() > writes; writes_.pop_front()) writes_.front().get();
  }

  static void makeFolder(const std::string& path) {
    if (mkdir(path.c_str(), 0777) == 0) return;
    const int cause = errno;
    if (isFolder(path)) return;
    throw badFile(path, cause == EEXIST ? "is a file; a sweep needs a folder"
                        : cause == ENOENT
                            ? "cannot make the folder: its parent does not exist; create that first"
                            : format("cannot make the folder: %s", std::strerror(cause)));
  }

  // A link, unlike a rename, fails if the name is taken. So of two sweeps that start together, one is
  // refused.
  void claim(const Json& identity) const {
    const std::string draft = file(format(".sweep.%08x.json", files::randomWord()));
    const std::string manifest = file("sweep.json");
    writeFile(draft, Json::object({{"format_version", kSweepFormat}, {"sweep", identity}}).dump(2) + '\n');
    const bool noLinksHere = link(draft.c_str(), manifest.c_str()) != 0 && !pathExists(manifest);
    if (noLinksHere) rename(draft.c_str(), manifest.c_str());
    unlink(draft.c_str());
  }

  void compare(const Json& identity) const {
    const std::string text = readFile(file("sweep.json"));
    std::vector<std::string> differing;
    try {
      const Json manifest = Json::parse(text);
      if (manifest.at("format_version").asInteger() > kSweepFormat)
        throw badUsage("a newer mlp_train wrote it");
      for (const auto& [key, value] : identity.members()) {
        if (manifest.at("sweep").at(key).dump() != value.dump()) differing.push_back(key);
      }
    } catch (const Error& error) {
      throw badFile(file("sweep.json"),
                    std::string("cannot be used: ") + error.what() + "; give --out a new folder");
    }
    if (differing.empty()) return;
    throw badFile(path_,
                  "holds a different sweep (it differs in: " + joined(differing, ", ") +
                      "; see its sweep.json). Repeat that sweep's command, or give --out a new folder");
  }

  static Json recordJson(const Outcome& record) {
    Json json = Json::object({{"diverged_at_step", record.divergedAt},
                              {"epochs", record.epochs},
                              {"train_loss", record.trainLoss},
                              {"validation_loss", record.validation.loss},
                              {"validation_metric", record.validation.metric},
                              {"test_loss", record.test.loss},
                              {"test_metric", record.test.metric}});
    for (const auto& [split, score] :
         {std::pair("validation_", record.validation), std::pair("test_", record.test)}) {
      for (const auto& [key, value] :
           {std::pair("auc", score.auc), std::pair("average_precision", score.averagePrecision),
            std::pair("mae", score.mae), std::pair("r2", score.r2)}) {
        if (std::isfinite(value)) json.set(split + std::string(key), value);
      }
    }
    return json;
  }

  static Json sealed(Json record) { return record.set("checksum", crcText(addToCrc(0, record.dump()))); }

  static Outcome readRecord(const std::string& path) {
    const std::string text = readFile(path);
    try {
      const Json json = Json::parse(text);
      const auto number = [&](const std::string& key) { return json.at(key).asNumberOrNan(); };
      const auto score = [&](const std::string& split) {
        const auto any = [&](const char* key) {
          return json.find(split + key) != nullptr ? number(split + key) : NAN;
        };
        return Score{number(split + "loss"),
                     number(split + "metric"),
                     any("auc"),
                     any("average_precision"),
                     any("mae"),
                     any("r2")};
      };
      const Outcome record{json.at("diverged_at_step").asInteger<int64_t>(0), json.at("epochs").asInteger(0),
                           number("train_loss"), score("validation_"), score("test_")};
      if (json.find("checksum") != nullptr && json.dump() != sealed(recordJson(record)).dump())
        throw badUsage("its checksum is wrong");
      return record;
    } catch (const Error& error) {
      throw badFile(path, std::string("is damaged: ") + error.what());
    }
  }

  std::string path_;
  std::deque<std::future<void>> writes_;
};

}  // namespace mlp::cli
