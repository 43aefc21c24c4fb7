// What the commands that read a recording have in common.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "analysis/event_filter.h"
#include "analysis/profile.h"
#include "base/options.h"
#include "cli/commands.h"
#include "format/reader.h"

namespace weft {

class Input {
 public:
  void DeclareFile(Options& options);

  // The event, whether to show inlined functions, and the filters.
  void DeclareSelection(Options& options, std::string event_help);

  // A file may also be named without -i, as the one operand.
  Status Open(const Words& operands);

  const std::string& path() const { return path_; }
  const Reader& reader() const { return *reader_; }
  const Catalog& catalog() const { return reader_->catalog(); }
  const FilterOptions& filters() const { return filters_; }
  bool with_inlined() const { return !no_inline_; }

  // The sampled event that -e names, or else the first.
  KindId event() const { return event_; }

  // Visits the events that pass the filters, until `visit` returns false.
  void Read(bool show_progress, const std::function<bool(const Event&)>& visit);

  Profile ReadProfile();

  // For output that has no place for them.
  void PrintGapsToStderr() const;

 private:
  std::string path_;
  std::string event_name_;
  bool no_inline_ = false;
  FilterOptions filters_;
  std::unique_ptr<Reader> reader_;
  EventFilter filter_;
  KindId event_{};
};

}  // namespace weft
