#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "binary/binary.h"
#include "binary/symbolizer.h"
#include "format/catalog_builder.h"
#include "process/procfs.h"

namespace weft {

struct LoadedModule {
  ModuleId id{};
  std::shared_ptr<const Binary> binary;    // null if there is no file to read
  std::unique_ptr<Symbolizer> symbolizer;  // null for code that never had a file
};

// Finds the file behind each mapping and holds it open. Each file is loaded once, however many
// processes map it, and a file that has since replaced it is never taken for it.
class ModuleRegistry {
 public:
  ModuleRegistry(CatalogBuilder& definitions, std::vector<std::string> debug_directories);

  // `tid` is a thread of the process that has, or had, the mapping.
  const LoadedModule& Resolve(int tid, const CodeMapping& mapping);

  const LoadedModule& Add(Module module, std::shared_ptr<const Binary> binary,
                          std::unique_ptr<Symbolizer> symbolizer);

  // Null for the unknown module.
  const LoadedModule* Find(ModuleId id) const {
    return Index(id) < by_id_.size() ? by_id_[Index(id)] : nullptr;
  }

 private:
  // Path and build id, and the file's identity where no build id is known.
  using Key = std::tuple<std::string, std::string, OpenFile::Identity>;

  const LoadedModule& ResolveWithoutFile(const CodeMapping& mapping);
  const LoadedModule& AddFile(const std::string& path, std::shared_ptr<const OpenFile> file);
  std::shared_ptr<const OpenFile> Protect(const std::string& path,
                                          std::shared_ptr<const OpenFile> file);

  CatalogBuilder& definitions_;
  std::vector<std::string> debug_directories_;
  std::deque<LoadedModule> modules_;
  std::vector<const LoadedModule*> by_id_;
  std::map<Key, const LoadedModule*> readable_;
  std::map<Key, const LoadedModule*> unreadable_;
  uint64_t copied_bytes_ = 0;
};

}  // namespace weft
