// Command-line options as a table, so that each command and each Source declares its own.
#pragma once

#include <getopt.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace weft {

class Options {
 public:
  using Handler = std::function<Status(std::string_view value)>;

  // Starts a group in the help text.
  void Heading(std::string heading) { heading_ = std::move(heading); }

  // `names` is a list such as "-o,--output". `value_name` is empty for an option with no value.
  void Add(std::string_view names, std::string value_name, std::string help, Handler handler);
  // For --name[=VALUE]. Without a value it sets `bare`.
  void AddWithOptionalValue(std::string_view name, std::string value_name, std::string help,
                            Handler handler, bool& bare);
  void Flag(std::string_view names, std::string help, bool& target);
  void Text(std::string_view names, std::string value_name, std::string help, std::string& target);

  // Stores what `parse` makes of the value; it returns a Result.
  template <typename T, typename Parser>
  void Parsed(std::string_view names, std::string value_name, std::string help, T& target,
              Parser parse) {
    Add(names, std::move(value_name), std::move(help), [&target, parse](std::string_view value) {
      auto parsed = parse(value);
      if (!parsed.ok()) return parsed.status();
      target = *std::move(parsed);
      return Ok();
    });
  }

  // Numbers separated by commas; the option can repeat.
  void Ids(std::string_view names, std::string value_name, std::string help,
           std::vector<int>& target, int least);

  enum class Operands : uint8_t { kAnywhere, kEndOptions };

  // Runs the handlers, and returns the words that are not options.
  Result<std::vector<std::string>> Parse(const std::vector<std::string>& words,
                                         Operands operands) const;

  std::string Help() const;

 private:
  struct Option {
    std::vector<std::string> names;
    std::string value_name;
    std::string help;
    std::string heading;
    Handler handler;
    bool* bare = nullptr;  // if the value is optional
  };

  void DescribeToGetopt(std::string& letters, std::vector<option>& long_options) const;
  const Option* Find(std::string_view name) const;
  Status ExplainRejected(std::string_view name) const;

  std::vector<Option> options_;
  std::string heading_ = "Options";
};

}  // namespace weft
