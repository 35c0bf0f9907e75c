#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>
#include <type_traits>

#include "cli/client/commands.h"
#include "cli/exit_status.h"
#include "cli/output.h"
#include "core/settings/units.h"

namespace millrace::client {

/// Declares one command's flags.
class Flags {
 public:
  explicit Flags(CLI::App& command) : command_(command) {}

  CLI::Option* flag(const char* name, bool& target, const char* help) {
    return command_.add_flag(name, target, help);
  }

  template <class Target>
  CLI::Option* text(const char* name, const char* form, Target& target, const std::string& help) {
    return add(name, form, help, [name, &target](const std::string& value) {
      require(!value.empty(), name, "it is empty; give it a value");
      require(value.size() <= INT16_MAX, name, "it is too long; give at most 32767 bytes");
      target = value;
    });
  }

  CLI::Option* list(const char* name, const char* form, std::vector<std::string>& target,
                    const std::string& help) {
    return command_.add_option(name, target, help + " Repeatable.")
        ->type_name(form)
        ->allow_extra_args(false);
  }

  /// `form` lists the choices, as a|b.
  template <class Target>
  CLI::Option* choice(const char* name, const char* form, Target& target, const char* help) {
    return add(name, form, help, [name, form, &target](const std::string& value) {
      const std::vector<std::string> choices = CLI::detail::split(form, '|');
      require(std::ranges::count(choices, value) > 0, name,
              fmt::format("\"{}\" is not one of {}", value, form));
      target = value;
    });
  }

  /// In decimal: CLI11 would take 010 for 8.
  template <class Integer>
  CLI::Option* number(const char* name, std::optional<Integer>& target, int64_t min, int64_t max,
                      const char* help) {
    return add(name, "N", help, [=, &target](const std::string& value) {
      const int64_t parsed = parse_integer(value).value_or(-1);
      require(parsed >= min && parsed <= max, name,
              fmt::format("\"{}\" is not a whole number from {} to {}", value, min, max));
      target = static_cast<Integer>(parsed);
    });
  }

  CLI::Option* partition(std::optional<int32_t>& target, const char* help) {
    return number("--partition", target, 0, INT32_MAX, help);
  }

  CLI::Option* key_separator(std::optional<std::string>& target, const char* help) {
    constexpr const char* kName = "--key-separator";
    return add(kName, "S", fmt::format("{} \\t is a tab.", help),
               [&target](const std::string& value) {
                 require(!value.empty(), kName, "it is empty; give it a value");
                 target = value == "\\t" ? "\t" : value;
               });
  }

 private:
  static void require(bool condition, const char* name, const std::string& otherwise) {
    if (!condition) {
      throw CLI::ValidationError(name, otherwise);
    }
  }

  CLI::Option* add(const char* name, const char* form, const std::string& help,
                   const std::function<void(const std::string&)>& take) {
    return command_.add_option_function<std::string>(name, take, help)->type_name(form);
  }

  CLI::App& command_;
};

inline int conclude(const Result<void>& outcome, const ClientOptions& /*options*/) {
  return exit_code_of(outcome);
}

inline int conclude(const Result<Report>& report, const ClientOptions& options) {
  if (!report) {
    return exit_code_of(report.error());
  }
  write_result(options.json ? report_json(*report) : report_text(*report));
  return kExitSuccess;
}

/// Adds commands to the program, or to a command that has others under it.
class Menu {
 public:
  Menu(CLI::App& parent, int& exit_code) : parent_(parent), exit_code_(exit_code) {}

  Menu submenu(const char* name, const char* summary, const char* example) {
    CLI::App& command = *describe(name, summary, example).require_subcommand(0, 1);
    command.callback([&command, &exit_code = exit_code_] {
      if (command.get_subcommands().empty()) {
        std::fputs(command.help("millrace").c_str(), stderr);
        exit_code = kExitUsage;
      }
    });
    return {command, exit_code_};
  }

  /// `declare` adds the flags that are the command's own.
  template <class Outcome, class Options>
  void add(const char* name, const char* summary, const char* example,
           Outcome (*run)(const Options&),
           std::type_identity_t<void (*)(Flags&, Options&)> declare = nullptr) {
    const auto options = std::make_shared<Options>();
    CLI::App& command = describe(name, summary, example);
    Flags flags(command);
    if (declare != nullptr) {
      declare(flags, *options);
    }
    if (std::is_same_v<Outcome, Result<Report>>) {
      flags.flag("--json", options->json, "Print JSON.");
    }
    flags.text("--brokers", "HOST:PORT,...", options->brokers, "Default " + options->brokers + ".");
    flags.list("-X", "KEY=VALUE", options->properties, "A property of librdkafka.");
    flags.list("-F", "FILE", options->property_files, "A file of those, as for passwords.");
    command.callback(
        [options, run, &exit_code = exit_code_] { exit_code = conclude(run(*options), *options); });
  }

 private:
  CLI::App& describe(const char* name, const char* summary, const char* example) {
    return *parent_.add_subcommand(name, summary)->footer(fmt::format("Example:\n  {}", example));
  }

  CLI::App& parent_;
  int& exit_code_;
};

}  // namespace millrace::client
