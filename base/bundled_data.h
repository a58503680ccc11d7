// Finds the images that come with the program.
#pragma once

#include <string>

#include "files.h"
#include "setting_name.h"

namespace mlp {

// data/ beside the executable, or where it lies for one in build/, or for an installed one.
inline std::string bundledDataFolder() {
  const std::string home = executableFolder();
  for (const char* place : {"data", "../share/mlp_train/data", "../data", "../../data"}) {
    const std::string folder = joinPath(home, place);
    for (const std::string& name : listFolder(folder)) {
      if (name.find("idx") != std::string::npos) return resolvedPath(folder);
    }
  }
  throw badFile(joinPath(home, "data"),
                "the bundled data (train-images-idx3-ubyte.gz and three more files) is missing; "
                "put it there, or give a folder with " +
                    setting("data"));
}

}  // namespace mlp
