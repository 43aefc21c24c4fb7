#include "base/options.h"

#include <algorithm>
#include <climits>

#include "base/text.h"
#include "base/units.h"

namespace weft {
namespace {

constexpr int kOperand = 1;  // what getopt returns for one, in its "-" mode
constexpr int kLongOption = 256;

}  // namespace

void Options::Add(std::string_view names, std::string value_name, std::string help,
                  Handler handler) {
  const std::vector<std::string_view> split = Split(names, ',');
  options_.push_back({.names = {split.begin(), split.end()},
                      .value_name = std::move(value_name),
                      .help = std::move(help),
                      .heading = heading_,
                      .handler = std::move(handler)});
}

void Options::AddWithOptionalValue(std::string_view name, std::string value_name, std::string help,
                                   Handler handler, bool& bare) {
  Add(name, std::move(value_name), std::move(help), std::move(handler));
  options_.back().bare = &bare;
}

void Options::Flag(std::string_view names, std::string help, bool& target) {
  Add(names, "", std::move(help), [&target](std::string_view) {
    target = true;
    return Ok();
  });
}

void Options::Text(std::string_view names, std::string value_name, std::string help,
                   std::string& target) {
  Add(names, std::move(value_name), std::move(help), [&target](std::string_view value) {
    target = value;
    return value.empty() ? Misuse("the value is empty; give one") : Ok();
  });
}

void Options::Ids(std::string_view names, std::string value_name, std::string help,
                  std::vector<int>& target, int least) {
  Add(names, std::move(value_name), std::move(help), [&target, least](std::string_view list) {
    for (const std::string_view text : Split(list, ',')) {
      const Result<uint64_t> parsed = ParseCount(text, least, INT_MAX);
      if (!parsed.ok()) return parsed.status();
      const int id = static_cast<int>(*parsed);
      if (std::ranges::find(target, id) == target.end()) target.push_back(id);
    }
    return Ok();
  });
}

const Options::Option* Options::Find(std::string_view name) const {
  for (const Option& option : options_) {
    if (std::ranges::find(option.names, name) != option.names.end()) return &option;
  }
  return nullptr;
}

Status Options::ExplainRejected(std::string_view name) const {
  if (const Option* option = Find(name)) {
    if (option->value_name.empty()) return Misuse("{} takes no value; remove it", name);
    return Misuse("{0} needs a value; write {0} {1}", name, option->value_name);
  }
  std::vector<std::string> known;
  for (const Option& option : options_) {
    if (name.size() > 2) known.insert(known.end(), option.names.begin(), option.names.end());
  }
  return Misuse("unknown option {}{}; --help lists the options", name, SuggestNearest(name, known));
}

void Options::DescribeToGetopt(std::string& letters, std::vector<option>& long_options) const {
  for (const Option& declared : options_) {
    const bool has_value = !declared.value_name.empty();
    for (const std::string& name : declared.names) {
      if (name.starts_with("--")) {
        const int takes = declared.bare != nullptr ? optional_argument : required_argument;
        long_options.push_back(
            {name.c_str() + 2, has_value ? takes : no_argument, nullptr, kLongOption});
      } else {
        letters += name.substr(1) + (has_value ? ":" : "");
      }
    }
  }
  long_options.push_back({});
}

Result<std::vector<std::string>> Options::Parse(const std::vector<std::string>& words,
                                                Operands operands) const {
  std::string letters = operands == Operands::kEndOptions ? "+" : "-";
  std::vector<option> long_options;
  DescribeToGetopt(letters, long_options);

  std::vector<char*> argv = {const_cast<char*>("weft")};
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  const int argc = static_cast<int>(argv.size());
  argv.push_back(nullptr);

  std::vector<std::string> rest;
  optind = 0;
  opterr = 0;
  while (true) {
    const char* word = argv[std::max(optind, 1)];
    const int found = getopt_long(argc, argv.data(), letters.c_str(), long_options.data(), nullptr);
    if (found == -1) break;
    if (found == kOperand) {
      rest.emplace_back(optarg);
      continue;
    }
    // Long names are looked up as typed. getopt would accept a prefix, which a later release's new
    // option could make ambiguous.
    const std::string name =
        std::string_view(word).starts_with("--")
            ? std::string(Split(word, '=').front())
            : std::string{'-', static_cast<char>(found == '?' ? optopt : found)};
    const Option* option = Find(name);
    if (found == '?' || option == nullptr) return ExplainRejected(name);
    if (option->bare != nullptr && optarg == nullptr) {
      *option->bare = true;
    } else if (const Status status = option->handler(optarg != nullptr ? optarg : "");
               !status.ok()) {
      return Misuse("{}: {}", name, Message(status));
    }
  }
  rest.insert(rest.end(), argv.begin() + optind, argv.end() - 1);
  return rest;
}

std::string Options::Help() const {
  std::string help;
  std::string_view heading;
  for (const Option& option : options_) {
    if (option.heading != heading) help += fmt::format("\n{}:\n", heading = option.heading);
    const std::string usage =
        fmt::format(fmt::runtime(option.bare != nullptr ? "{}[={}]" : "{} {}"),
                    fmt::join(option.names, ", "), option.value_name);
    help += fmt::format("  {:<27} {}\n", usage, option.help);
  }
  return help;
}

}  // namespace weft
