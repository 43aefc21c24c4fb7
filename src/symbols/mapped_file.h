#pragma once

#include <memory>
#include <string>

#include "base/status.h"
#include "binary/open_file.h"
#include "process/procfs.h"

namespace weft {

// Without the mark that the kernel adds once the file is deleted.
std::string PathBeforeDeletion(std::string path);

// The very file behind a mapping of thread `tid`, and never one that has since taken its path.
Result<std::shared_ptr<const OpenFile>> OpenMappedFile(int tid, const std::string& path,
                                                       const CodeMapping& mapping);

}  // namespace weft
