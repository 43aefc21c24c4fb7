#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "output/fit.h"
#include "output/gaps.h"
#include "output/report_output.h"

namespace weft {
namespace {

constexpr double kTreeMinPercent = 0.5;
constexpr size_t kNarrowestName = 16;

std::string ModuleName(const Label& label) { return Printable(BaseName(label.module_path)); }

// The column between the numbers and the name.
std::string_view PlaceTitle(Grouping grouping) {
  switch (grouping) {
    case Grouping::kFunction:
    case Grouping::kModule: return "Module";
    case Grouping::kLine: return "Line";
    case Grouping::kThread: return "Pid/tid";
    case Grouping::kProcess: return "Pid";
    case Grouping::kCpu: break;
  }
  return "CPU";
}

std::string_view NameTitle(Grouping grouping) {
  if (grouping == Grouping::kFunction || grouping == Grouping::kLine) return "Function";
  if (grouping == Grouping::kModule) return "Path";
  return grouping == Grouping::kCpu ? "" : "Name";
}

std::string Place(const Row& row, Grouping grouping) {
  if (row.pid && row.tid) return fmt::format("{}/{}", *row.pid, *row.tid);
  if (row.pid) return std::to_string(*row.pid);
  if (grouping == Grouping::kCpu) return row.cpu ? std::to_string(*row.cpu) : "?";
  if (row.label.file.empty()) return ModuleName(row.label);
  return fmt::format("{}:{}", Printable(BaseName(row.label.file)), row.label.line);
}

class ReportPrinter {
 public:
  ReportPrinter(Printer& out, const Report& report, const ReportContext& context)
      : out_(out), report_(report), context_(context) {}

  void Print() {
    PrintHeading();
    if (report_.total.samples == 0) {
      out_.Print("{}\n",
                 context_.filters.empty()
                     ? "There are no samples. Unless a gap says why, record for longer or raise -F."
                     : "No samples pass the filters.");
    } else if (report_.view != Report::View::kTable) {
      PrintTree();
    } else {
      PrintTable(report_.grouping == Grouping::kFunction ? report_.functions : report_.groups);
    }
    const RecordingInfo& info = context_.reader.info();
    const std::vector<std::string> filters = RecordingFilters(info);
    if (!info.gaps.gaps().empty() || !filters.empty()) out_.Write("\n");
    PrintGapsAndFilters(out_, info.gaps.gaps(), filters, GapDetail::kLargestOfEachKind);
  }

 private:
  void PrintLine(Style style, std::string_view text) {
    const std::string printable = Printable(text);
    out_.Print("{}\n",
               out_.Styled(style, out_.width() ? Elide(printable, *out_.width()) : printable));
  }

  void PrintHeading() {
    const RecordingInfo& info = context_.reader.info();
    const EventKind& kind = context_.reader.catalog().kinds[context_.event];
    if (!info.runs.empty()) {
      const size_t others = info.runs.size() - 1;
      PrintLine(Style::kBold, info.runs.front().target +
                                  (others > 0 ? ", and " + Plural(others, "more run") : ""));
    }
    const auto attribute = [&](const std::string& key) {
      return kind.attributes.contains(key) ? kind.attributes.at(key) : "";
    };
    const std::string rate = attribute("rate");
    const uint64_t weight = report_.total.weight;
    PrintLine(
        Style::kPlain,
        fmt::format("{} of {}{}: {}", Plural(report_.total.samples, "sample"),
                    kind.name.empty() ? "nothing" : kind.name, rate.empty() ? "" : " at " + rate,
                    attribute("unit") == "ns" ? FormatDuration(weight) + " of CPU time"
                                              : Plural(weight, "event")));
    if (!context_.filters.empty()) {
      PrintLine(Style::kPlain, fmt::format("Showing only: {}", fmt::join(context_.filters, "; ")));
    }
    std::vector<std::string> others = SampledEventNames(context_.reader.catalog().kinds);
    std::erase(others, kind.name);
    if (!others.empty()) {
      PrintLine(Style::kDim, fmt::format("Also recorded, for -e: {}", fmt::join(others, ", ")));
    }
    if (const size_t gaps = info.gaps.gaps().size(); gaps > 0) {
      PrintLine(Style::kWarning,
                fmt::format("{}{}, listed at the end", info.complete ? "" : "Incomplete, with ",
                            Plural(gaps, "gap")));
    }
    out_.Write("\n");
  }

  double Percent(const Cost& cost) const {
    const bool weighted = report_.total.weight > 0;
    return 100.0 * static_cast<double>(weighted ? cost.weight : cost.samples) /
           static_cast<double>(weighted ? report_.total.weight : report_.total.samples);
  }

  std::string PercentCell(const Cost& cost) const {
    const double percent = Percent(cost);
    Style style = percent >= 5 ? Style::kHot : Style::kWarm;
    if (percent < 0.5) style = cost.samples == 0 ? Style::kDim : Style::kPlain;
    return out_.Styled(style, fmt::format("{:6.2f}%", percent));
  }

  // The name, within what is left of the line after `used` columns and the suffix.
  std::string NameCell(std::string_view name, std::string_view suffix, size_t used) const {
    std::string text = Printable(name);
    if (const std::optional<size_t> width = out_.width()) {
      const size_t room = std::max(*width - std::min(*width, used), kNarrowestName);
      if (DisplayWidth(suffix) > room / 2) suffix = {};
      text = ShortenName(text, room - DisplayWidth(suffix));
    }
    return suffix.empty() ? text : text + out_.Styled(Style::kDim, suffix);
  }

  void PrintTable(const std::vector<Row>& all_rows) {
    const Grouping grouping = report_.grouping;
    std::vector<const Row*> rows;
    size_t place_width = PlaceTitle(grouping).size();
    for (const Row& row : all_rows) {
      if (rows.size() == context_.limit) break;
      if (Percent(row.total) < context_.min_percent.value_or(0)) continue;
      rows.push_back(&row);
      place_width = std::max(place_width, DisplayWidth(Place(row, grouping)));
    }
    place_width = std::min(place_width, out_.width().value_or(160) / 4);

    const std::string titles = fmt::format("{:>7} {:>7} {:>9}  {:<{}}  ", "Self", "Total",
                                           "Samples", PlaceTitle(grouping), place_width);
    const std::string heading = titles + std::string(NameTitle(grouping));
    PrintLine(Style::kBold, heading.substr(0, heading.find_last_not_of(' ') + 1));
    for (const Row* row : rows) {
      const Label& label = row->label;
      std::string place = Place(*row, grouping);
      if (out_.width()) place = Elide(place, place_width);
      const bool shows_path = grouping == Grouping::kModule && !label.module_path.empty();
      const std::string name = NameCell(shows_path ? label.module_path : label.name,
                                        label.inlined ? " (inlined)" : "", titles.size());
      out_.Print("{} {} {:>9}  {}{}\n", PercentCell(row->self), PercentCell(row->total),
                 FormatCount(row->self.samples),
                 name.empty() ? place : PadRight(place, place_width) + "  ", name);
    }
    if (rows.size() < all_rows.size()) {
      PrintLine(Style::kDim,
                fmt::format("{} not shown", Plural(all_rows.size() - rows.size(), "more row")));
    }
  }

  double TreeMinPercent() const { return context_.min_percent.value_or(kTreeMinPercent); }

  // In a tree of callers, what counts is the share of the function on top, however small that is.
  bool IsLargeEnough(uint32_t id, uint32_t top) const {
    const double whole =
        report_.view == Report::View::kCallers ? Percent(report_.tree[top].total) : 100;
    return Percent(report_.tree[id].total) * 100 >= TreeMinPercent() * whole;
  }

  // What goes before a node, and before its children. One that is its parent's whole cost stays at
  // that level, or deep stacks would run off the screen.
  std::pair<std::string_view, std::string_view> Branch(uint32_t id, uint32_t top) const {
    const CallTree::Node& node = report_.tree[id];
    const CallTree::Node& parent = report_.tree[node.parent];
    if (node.parent == CallTree::kRoot || node.total == parent.total) return {"", ""};
    const auto next = std::ranges::find(parent.children, id) + 1;
    if (next == parent.children.end() || !IsLargeEnough(*next, top)) return {"└ ", "  "};
    return {"├ ", "│ "};
  }

  void PrintTree() {
    const CallTree& tree = report_.tree;
    const bool callers = report_.view == Report::View::kCallers;
    PrintLine(Style::kBold, callers ? "  Total    Samples  Function, then its callers"
                                    : "  Total    Self  Function, then its callees");
    std::vector<std::string> stems = {""};
    uint32_t top = CallTree::kRoot;
    uint64_t printed = 0;
    uint64_t hidden = 0;
    tree.Walk(
        [&](uint32_t id) {
          if (tree[id].parent == CallTree::kRoot) top = id;
          const std::string stem = stems.back();
          stems.push_back(stem);
          if (!IsLargeEnough(id, top) || printed == context_.limit) {
            ++hidden;
            return false;
          }
          if (printed++ > 0 && id == top) out_.Write("\n");
          const auto [own, childrens] = Branch(id, top);
          stems.back() += childrens;
          PrintNode(tree[id], stem + std::string(own), callers);
          return true;
        },
        [&](uint32_t) { stems.pop_back(); });
    if (hidden == 0) return;
    PrintLine(
        Style::kDim,
        fmt::format("{} {} not shown; see --min-percent (now {})", FormatCount(hidden),
                    hidden == 1 ? "small branch is" : "small branches are", TreeMinPercent()));
  }

  void PrintNode(const CallTree::Node& node, std::string stem, bool callers) {
    const Label& label = report_.labels[node.label];
    if (out_.width()) stem = Elide(stem, *out_.width() / 2);
    std::string suffix = label.inlined ? " (inlined)" : "";
    if (!label.module_path.empty() && !label.inlined) suffix = "  " + ModuleName(label);
    const std::string second =
        callers ? fmt::format("{:>10}", FormatCount(node.total.samples)) : PercentCell(node.self);
    out_.Print("{} {}  {}{}\n", PercentCell(node.total), second, out_.Styled(Style::kDim, stem),
               NameCell(label.name, suffix, (callers ? 20 : 17) + DisplayWidth(stem)));
  }

  Printer& out_;
  const Report& report_;
  const ReportContext& context_;
};

}  // namespace

void PrintReport(Printer& out, const Report& report, const ReportContext& context) {
  ReportPrinter(out, report, context).Print();
}

}  // namespace weft
