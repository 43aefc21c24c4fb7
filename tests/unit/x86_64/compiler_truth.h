// Checks a plan against what the compiler and binutils say, using none of the planner's analysis.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "patch/planner.h"

namespace weft::testing {

class CompilerTruth {
 public:
  // Makes `output` from one source file, keeping the compiler's labels in its symbol table.
  static CompilerTruth Build(const std::string& compiler, const std::string& source,
                             const std::string& flags, const std::string& link_flags,
                             const std::string& output);

  // The labels that tables, landing pads and instructions other than jumps refer to.
  const std::set<uint64_t>& labels() const { return labels_; }

  // Each way into overwritten bytes that does not go through the start of a jump or a call.
  std::vector<std::string> FindBrokenRoutes(const std::vector<CodeWrite>& writes) const;

  // Each traced function whose sites are not one entry and the compiler's returns and tail calls,
  // and each cold part that is taken for a function. `patch` numbers the functions from 1.
  std::vector<std::string> FindWrongSites(Planner& planner, const PatchPlan& plan,
                                          const LinkedPatch& patch) const;

 private:
  struct Exits {
    int returns = 0;
    int tail_calls = 0;
  };

  struct Listed {
    uint64_t address = 0;
    std::string mnemonic;
    uint64_t target = 0;  // of a direct jump or call
  };

  void ReadSymbols();
  void ReadAssembly(const std::string& text);
  void ReadListing();
  bool CanReturnTo(uint64_t address) const;

  std::string path_;
  std::map<std::string, uint64_t, std::less<>> symbols_;
  std::set<uint64_t> labels_;
  std::map<uint64_t, Exits> exits_;
  std::set<uint64_t> cold_parts_;
  std::vector<Listed> listing_;
};

}  // namespace weft::testing
