#include "boost/io/dataset_file.h"

#include "boost/io/envelope.h"
#include "boost/io/file.h"
#include "boost/io/json.h"
#include "boost/text.h"
#include "tanglewood/boost/parameters.h"

namespace tanglewood::boost {
namespace {

constexpr std::string_view lightgbm_magic = "______LightGBM_Binary_File_Token";

bool has_magic(std::string_view bytes, const std::filesystem::path& path) {
  if (bytes.starts_with(lightgbm_magic)) {
    fail(path.string(), " is LightGBM's own binary data set: give the table it came from");
  }
  return bytes.starts_with(DatasetFile::magic);
}

/// Only flags, numbers and lists of numbers decide bins.
std::string json_member(const Settings::value_type& setting) {
  const auto& [name, value] = setting;
  const std::string_view type = gbdt::find_parameter(name)->type;
  const std::string key = json_string(name) + ": ";
  if (type == "bool") return key + (value == "1" ? "true" : "false");
  return type == "Ints" ? key + '[' + value + ']' : key + value;
}

std::string metadata_of(const DatasetFile& file) {
  std::string metadata = R"({"params": {)";
  append_joined(metadata, file.parameters, ", ", json_member);
  return metadata + R"(}, "pandas_categorical": )" + file.pandas_categorical + '}';
}

Settings settings_of(JsonView object) {
  Settings settings;
  for (const auto& [name, value] : object.members()) {
    if (!value.is_null()) settings.emplace_back(name, value.string());
  }
  return settings;
}

}  // namespace

bool DatasetFile::is_at(const std::filesystem::path& path) {
  std::error_code ignored;
  // What is read from a pipe would be lost to its next reader.
  if (std::filesystem::is_fifo(path, ignored)) return false;
  return has_magic(read_file(path, lightgbm_magic.size()), path);
}

DatasetFile DatasetFile::from_bytes(std::string_view bytes, const std::string& name) {
  if (!has_magic(bytes, name)) fail(name, " is not a saved data set");
  const std::string what = "The data set " + name;
  const Envelope envelope = Envelope::open(bytes.substr(magic.size()), what);
  try {
    const JsonView metadata(envelope.metadata);
    return {HostDataset::from_bytes(envelope.payload, envelope.version),
            settings_of(metadata.at("params")),
            std::string(metadata.at("pandas_categorical").text())};
  } catch (const Error& error) {
    fail(what, " is damaged: ", error.what());
  }
}

std::string DatasetFile::to_bytes() && {
  const std::string metadata = metadata_of(*this);
  const u32 version = contents.version();
  const std::string payload = std::move(contents).to_bytes();
  return std::string(magic) + Envelope{metadata, payload, version}.header() + metadata + payload;
}

void DatasetFile::write(const std::filesystem::path& path) && {
  const std::string metadata = metadata_of(*this);
  const u32 version = contents.version();
  const std::string payload = std::move(contents).to_bytes();
  write_atomically(path, {magic, Envelope{metadata, payload, version}.header(), metadata, payload});
}

}  // namespace tanglewood::boost
