#include "emulator/entry_point.h"

#include <algorithm>
#include <array>
#include <regex>

#include "emulator/include/emulator_abi.h"
#include "runtime/fail.h"

namespace tanglewood::emulator {
namespace {

constexpr unsigned most_threads = 1024;

using Slots = std::array<std::string, emulator_abi::buffer_slots>;

/// The expression for one parameter of the kernel function. A buffer is described in `slots`.
std::string argument_for(const std::string& parameter, Slots& slots) {
  static const std::regex buffer(R"(\s*(.*\W)\w+\s*\[\[buffer\((\d+)\)\]\]\s*)");
  static const std::regex built_in(R"(\s*uint \w+\s*\[\[(\w+)\]\]\s*)");
  std::smatch match;
  if (std::regex_match(parameter, match, built_in)) return "ids->" + match.str(1);
  if (!std::regex_match(parameter, match, buffer)) {
    fail("'", parameter, "' is neither a buffer nor a built-in argument");
  }
  const std::size_t index = std::stoul(match.str(2));
  if (index >= slots.size()) fail("'buffer' attribute must be between 0 and ", slots.size() - 1);
  if (!slots[index].empty()) fail("cannot reserve 'buffer' location ", index, " twice");
  const std::string traits = concat("EmulatorArgument<", match.str(1), ">");
  slots[index] = traits + "::slot()";
  return concat(traits, "::from(buffers[", index, "])");
}

}  // namespace

std::string as_host_program(const std::string& text) {
  static const std::regex head(
      R"((?:\[\[max_total_threads_per_threadgroup\((\d+)\)\]\]\s*)?kernel void (\w+)\(([^{]*)\)\s*\{)");
  static const std::regex local(R"(threadgroup (\w+) (\w+);)");

  const std::size_t keyword = text.find("kernel void ");
  if (keyword == std::string::npos) fail("the text has no kernel function");
  const std::size_t line = text.rfind('\n', keyword) + 1;
  std::string function = text.substr(line);
  std::smatch match;
  if (!std::regex_search(function, match, head)) fail("the kernel function is malformed");
  const std::string threads = match[1].matched ? match.str(1) : concat(most_threads);
  const std::string name = match.str(2);

  Slots slots;
  std::string arguments;
  std::istringstream parameters(match.str(3));
  for (std::string parameter; std::getline(parameters, parameter, ',');) {
    arguments += concat(arguments.empty() ? "" : ", ", argument_for(parameter, slots));
  }
  std::string described;
  for (const std::string& slot : slots) described += (slot.empty() ? "{}" : slot) + ", ";

  std::string local_bytes = "0";
  if (std::regex_search(function, match, local)) {
    local_bytes = concat("sizeof(", match.str(1), ")");
    function =
        concat(match.prefix(),
               match.format("$1& $2 = *static_cast<$1*>(emulator_abi::emulator_local_memory());"),
               match.suffix());
    if (std::regex_search(function, local)) fail("the emulator takes one local variable");
  }
  return concat(text.substr(0, line), function,
                "\n__attribute__((no_sanitize(\"thread\"))) static void emulator_run("
                "void* const* buffers, const emulator_abi::Ids* ids) { ",
                name, "(", arguments, "); }\n",
                "extern \"C\" __attribute__((visibility(\"hidden\"))) char __ehdr_start, _end;\n",
                "extern \"C\" const emulator_abi::Entry emulator_entry = {\"", name,
                "\", emulator_run, ", threads, ", ", local_bytes, ", &__ehdr_start, &_end, {",
                described, "}};\n");
}

}  // namespace tanglewood::emulator
