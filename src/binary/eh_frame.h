// The entries of .eh_frame, read without libdw, which takes too long over a whole file.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "binary/elf_file.h"

namespace weft {

// A cursor that knows its address, which the pointers in unwind and exception tables count from.
class EncodedCursor : public ByteCursor {
 public:
  EncodedCursor(std::string_view bytes, uint64_t address, bool is_64_bit = true)
      : ByteCursor(bytes), end_address_(address + bytes.size()), is_64_bit_(is_64_bit) {}

  uint64_t address() const { return end_address_ - rest().size(); }
  int64_t SignedVarint();

  // `encoding` is a DW_EH_PE_ value. A null pointer stays null, and none is followed.
  uint64_t Pointer(uint8_t encoding);

  // The next `size` bytes, as a cursor of their own.
  EncodedCursor Part(uint64_t size);

 private:
  uint64_t end_address_;
  bool is_64_bit_;
};

// A CIE: what several entries share.
struct FrameCommon {
  std::string_view instructions;
  uint64_t code_alignment = 1;
  int64_t data_alignment = 1;
  uint64_t return_register = 0;
  uint8_t address_encoding = 0;
  uint8_t lsda_encoding = 0xff;
  bool has_augmentation_data = false;
  bool signal_frame = false;
};

// An FDE.
struct FrameEntry {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t lsda = 0;  // the address of its exception table, if it has one
  std::string_view instructions;
  uint32_t common = 0;
};

// It points into the file. Damaged entries are left out.
struct EhFrame {
  std::vector<FrameCommon> commons;
  std::vector<FrameEntry> entries;  // in the file's order
};

EhFrame ReadEhFrame(const ElfFile& elf);

// Appends the addresses at which exceptions enter the code. False if the table is damaged.
bool ReadLandingPads(const ElfFile& elf, const FrameEntry& entry, std::vector<uint64_t>& pads);

}  // namespace weft
