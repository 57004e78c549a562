#include "boost/io/checkpoint_file.h"

#include <algorithm>

#include "boost/io/envelope.h"
#include "boost/io/json.h"
#include "boost/text.h"
#include "runtime/fail.h"

namespace tanglewood::boost {
namespace {

constexpr std::string_view marker = "\ncheckpoint:";
constexpr std::string_view alphabet =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

std::string to_base64(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size() / 3 * 4 + 4);
  std::uint32_t bits = 0;
  int count = 0;
  for (const char byte : bytes) {
    bits = bits << 8 | static_cast<unsigned char>(byte);
    for (count += 8; count >= 6; count -= 6) text += alphabet[(bits >> (count - 6)) % 64];
  }
  if (count > 0) text += alphabet[(bits << (6 - count)) % 64];
  text.append((4 - text.size() % 4) % 4, '=');
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  if (text.size() % 4 != 0) return std::nullopt;
  std::array<int, 256> values{};
  values.fill(-1);
  for (int i = 0; i < 64; ++i) values[static_cast<unsigned char>(alphabet[i])] = i;
  std::string bytes;
  std::uint32_t bits = 0;
  int count = 0;
  for (const char c : text.substr(0, text.find_last_not_of('=') + 1)) {
    const int value = values[static_cast<unsigned char>(c)];
    if (value < 0) return std::nullopt;
    bits = bits << 6 | value;
    if ((count += 6) >= 8) bytes += char(bits >> (count -= 8));
  }
  return bytes;
}

/// It survives a change of line ends.
std::uint32_t model_checksum(std::string model) {
  std::erase(model, '\r');
  return crc32(trimmed(model));
}

std::string json_of(const gbdt::EvalResults& results) {
  std::string text = "[";
  append_joined(text, results, ", ", [](const gbdt::EvalResult& r) {
    return '[' + json_string(r.dataset) + ", " + json_string(r.metric) + ", " +
           json_number(r.value) + (r.higher_is_better ? ", true" : ", false") +
           (r.std_dev ? ", " + json_number(*r.std_dev) : "") + ']';
  });
  return text += ']';
}

gbdt::EvalResults results_of(JsonView round) {
  gbdt::EvalResults results;
  for (const JsonView result : round.items()) {
    const std::vector<JsonView> f = result.items();
    if (f.size() != 4 && f.size() != 5) fail("a result has ", f.size(), " fields");
    results.push_back({f[0].string(), f[1].string(), f[2].number(), f[3].number() != 0});
    if (f.size() == 5) results.back().std_dev = f[4].number();
  }
  return results;
}

}  // namespace

std::optional<CheckpointFile> CheckpointFile::from_text(std::string_view text,
                                                        std::string_view name) {
  const std::size_t start = text.find(marker, text.find("end of parameters"));
  if (start == std::string_view::npos) return std::nullopt;
  const std::size_t first = start + marker.size();
  const std::size_t end = std::min(text.find('\n', first), text.size());
  const std::string what = concat("The checkpoint ", name);
  const std::optional<std::string> bytes = from_base64(trimmed(text.substr(first, end - first)));
  if (!bytes) fail(what, " is damaged or cut short");
  const Envelope envelope = Envelope::open(*bytes, what);

  CheckpointFile file;
  file.model.append(text.substr(0, start)).append(text.substr(end));
  file.trainer_state = envelope.payload;
  file.version = envelope.version;
  try {
    const JsonView metadata(envelope.metadata);
    if (metadata.at("model").number() != model_checksum(file.model)) fail("its model has changed");
    file.begin = parse_number<std::int32_t>(metadata.at("begin_iteration").text()).value_or(-1);
    if (file.begin < 0) fail("begin_iteration is no round");
    for (const JsonView round : metadata.at("results").items()) {
      file.history.push_back(results_of(round));
    }
  } catch (const Error& error) {
    fail(what, " is damaged or cut short: ", error.what());
  }
  return file;
}

std::string CheckpointFile::to_text() const {
  std::string metadata = R"({"begin_iteration": )" + std::to_string(begin) + R"(, "results": [)";
  append_joined(metadata, history, ", ", json_of);
  metadata += R"(], "model": )" + std::to_string(model_checksum(model)) + '}';
  const std::string bytes =
      Envelope{metadata, trainer_state, version}.header() + metadata + trainer_state;
  // LightGBM wants its own last line to stay last.
  std::string text = model;
  return text.insert(text.rfind("\npandas_categorical:"), std::string(marker) + to_base64(bytes));
}

}  // namespace tanglewood::boost
