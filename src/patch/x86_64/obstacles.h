#pragma once

#include "base/status.h"
#include "binary/elf_file.h"

namespace weft::patch {

// Fails, as Planner::Open does, if nothing in the file may be patched.
Status CheckPatchable(const ElfFile& elf);

}  // namespace weft::patch
