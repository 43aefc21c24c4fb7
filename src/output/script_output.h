#pragma once

#include <string>
#include <vector>

#include "analysis/event_walk.h"
#include "analysis/labels.h"
#include "output/json_writer.h"
#include "output/kind_text.h"
#include "output/printer.h"

namespace weft {

// Events as `weft script` lists them, from their kinds' schemas alone.
class EventWriter {
 public:
  EventWriter(Printer& out, const Catalog& catalog, bool json, bool with_inlined);

  void Write(const ListedEvent& listed) { return as_json_ ? WriteJson(listed) : WriteText(listed); }

 private:
  void WriteText(const ListedEvent& listed);
  void PrintStack(StackId stack);
  void WriteJson(const ListedEvent& listed);
  void WriteStack(StackId stack);

  Printer& out_;
  const Catalog& catalog_;
  bool as_json_;
  bool with_inlined_;
  std::vector<KindText> kinds_;
  JsonWriter json_;
  std::string line_;
};

// Innermost first. `visit` is also given the frame's offset in its module.
template <typename Visit>
void ForEachActivation(const Catalog& catalog, StackId stack, bool with_inlined, Visit visit) {
  for (; stack != kEmptyStack; stack = catalog.stacks[stack].caller) {
    const FrameId frame = catalog.stacks[stack].frame;
    for (const Activation& activation : ExpandFrame(catalog, frame, with_inlined)) {
      visit(activation, catalog.frames[frame].offset);
    }
  }
}

// What follows the function's name in a listed stack, as in " (libc.so.6+0x2a) read.c:26".
std::string PlaceOfActivation(const Activation& at, uint64_t offset);

}  // namespace weft
